#include "runtime/weights/pth_view.h"

#include <algorithm>
#include <utility>

#include <c10/util/safe_numerics.h>

#include "runtime/core/named.h"

namespace keel {
namespace {

using Kind = PickleValue::Kind;
using TypesByClass = Named<c10::ScalarType>;

constexpr std::size_t kMaxViewDimensions = 16;
constexpr std::int64_t kMaxExtent = 1LL << 48U;

const TypesByClass& storage_classes() {
  static const TypesByClass classes{
      {"DoubleStorage", c10::kDouble}, {"FloatStorage", c10::kFloat},
      {"HalfStorage", c10::kHalf},     {"BFloat16Storage", c10::kBFloat16},
      {"LongStorage", c10::kLong},     {"IntStorage", c10::kInt},
      {"ShortStorage", c10::kShort},   {"CharStorage", c10::kChar},
      {"ByteStorage", c10::kByte},     {"UntypedStorage", c10::kByte},
      {"BoolStorage", c10::kBool}};
  return classes;
}

bool is_from_torch(const PickleValue& value) {
  return value.kind == Kind::object &&
         (value.module == "torch" || value.module.starts_with("torch."));
}

// The first releases pickled a FloatTensor with its description as its state.
bool is_early_tensor(const PickleValue& value) {
  return value.text.ends_with("Tensor") && value.state->items.size() == 4;
}

std::vector<std::int64_t> read_extents(const PickleValue& value) {
  // A torch.Size is a call with a tuple.
  const PickleValue& tuple = value.kind == Kind::object ? (*value.arguments)[0] : value;
  check_dimensions(tuple.items.size());
  std::vector<std::int64_t> extents;
  extents.reserve(tuple.items.size());
  for (const PickleValue* item : tuple.items) extents.push_back(read_extent(*item));
  return extents;
}

}  // namespace

bool PthStorage::is_one(const PickleValue& value) {
  return value.kind == Kind::persistent && (*value.arguments)[0].text == "storage";
}

// ("storage", class, key, device, size), and in the older format None or (key, offset, size).
PthStorage PthStorage::read(const PickleValue& value) {
  const PickleValue& fields = *value.arguments;
  if (!is_one(value) || fields[2].text.size() > kMaxPthName) {
    throw InputError("the file is damaged: a tensor has no storage");
  }
  return {fields[2].text, type_of(fields[1].text),
          fields[5].items.empty() ? 0 : read_extent(fields[5][1])};
}

c10::ScalarType PthStorage::type_of(std::string_view storage_class) {
  if (const c10::ScalarType* type = storage_classes().find(storage_class)) return *type;
  throw InputError("it holds a {:.100}, which Keel does not read", storage_class);
}

std::string_view PthStorage::class_of(c10::ScalarType type) {
  const auto entry = std::ranges::find(storage_classes(), type, &TypesByClass::Entry::second);
  if (entry == storage_classes().end()) {
    throw InternalError("tensors of type {} cannot be saved", c10::toString(type));
  }
  return entry->first;
}

bool PthView::is_one(const PickleValue& value) {
  return is_from_torch(value) && (value.text.starts_with("_rebuild_") || is_early_tensor(value));
}

// (storage, offset, shape, strides, requires_grad, hooks, flags), of which the last three came
// later. The flags mark values that are yet to be negated.
PthView PthView::read(const PickleValue& value, std::string_view name) {
  std::string_view function = value.text;
  const PickleValue* fields = value.arguments;
  if (is_early_tensor(value)) {
    function = "_rebuild_tensor";
    fields = value.state;
  } else if (function.starts_with("_rebuild_from_type")) {  // A tensor with attributes.
    function = (*fields)[0].text;
    fields = &(*fields)[2];
  }
  if ((function != "_rebuild_tensor" && function != "_rebuild_tensor_v2") ||
      !(*fields)[6].entries.empty()) {
    throw InputError(
        "'{}' is a kind of tensor that Keel does not read ({:.100})\n"
        "Save it as a dense tensor of 16, 32 or 64-bit floats.",
        name, function);
  }
  return {PthStorage::read((*fields)[0]), read_extent((*fields)[1]), read_extents((*fields)[2]),
          read_extents((*fields)[3])};
}

bool PthView::is_empty() const { return std::ranges::count(shape, 0) > 0; }

bool PthView::fits(std::int64_t length) const {
  if (shape.size() != strides.size()) return false;
  std::uint64_t count = 1;  // As if no size were 0: ATen computes strides from that.
  auto last = static_cast<std::uint64_t>(storage.offset + offset);
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const auto size = static_cast<std::uint64_t>(std::max<std::int64_t>(shape[i], 1));
    std::uint64_t reach = 0;
    if (c10::mul_overflows(count, size, &count) ||
        c10::mul_overflows(size - 1, static_cast<std::uint64_t>(strides[i]), &reach) ||
        c10::add_overflows(last, reach, &last)) {
      return false;
    }
  }
  return std::cmp_less_equal(count, kMaxExtent) && (is_empty() || std::cmp_less(last, length));
}

const PickleValue& without_parameter(const PickleValue& value) {
  if (!is_from_torch(value) ||
      (value.text != "Parameter" && !value.text.starts_with("_rebuild_parameter"))) {
    return value;  // NOLINT(bugprone-return-const-ref-from-parameter): a Pickle owns it.
  }
  // Before PyTorch 0.4, the tensor was in its state.
  return value.arguments->items.empty() ? (*value.state)[0] : (*value.arguments)[0];
}

std::int64_t checked_extent(std::int64_t extent) {
  if (extent >= 0 && extent <= kMaxExtent) return extent;
  throw InputError("the file is damaged: a tensor has an impossible shape");
}

std::int64_t read_extent(const PickleValue& value) {
  return checked_extent(value.kind == Kind::integer ? value.integer : -1);
}

void check_dimensions(std::size_t count) {
  if (count <= kMaxViewDimensions) return;
  throw InputError("a tensor has more than the limit of {} dimensions", kMaxViewDimensions);
}

}  // namespace keel
