#include "runtime/checkpoint/pth.h"

#include <algorithm>
#include <array>
#include <set>

#include <ATen/ops/empty.h>
#include <c10/util/safe_numerics.h>

#include "runtime/checkpoint/pth_container.h"
#include "runtime/checkpoint/pth_storage.h"

namespace keel {
namespace {

using Kind = PickleValue::Kind;

constexpr std::size_t kMaxNames = 100'000;
constexpr std::size_t kMaxDimensions = 16;
constexpr int kMaxDepth = 8;

// The keys under which training scripts keep the model, beside the optimiser and the rest.
constexpr auto kModelKeys = std::to_array<std::string_view>(
    {"state_dict", "model", "model_state_dict", "model_state", "net", "module"});

bool is_module(const PickleValue& value) { return (*value.state)["_modules"].kind == Kind::dict; }

const PickleValue& state_dict_in(const PickleValue& root) {
  const PickleValue* value = &root;
  for (int depth = 0; depth < kMaxDepth; ++depth) {
    if (is_module(*value)) {
      throw InputError(
          "this is a whole pickled model ({:.200}.{:.200}), which only its Python code can load\n"
          "Save its weights there: torch.save(model.state_dict(), 'weights.pth')",
          value->module, value->text);
    }
    const auto* key = std::ranges::find_if(kModelKeys, [&](std::string_view name) {
      return !(*value)[name].entries.empty() || is_module((*value)[name]);
    });
    if (key == kModelKeys.end()) break;
    value = &(*value)[*key];
  }
  return *value;
}

std::vector<std::string> class_names_in(const PickleValue& root) {
  const PickleValue& meta = root["meta"];
  // MMEngine's place for them, and that of MMCV before it.
  const PickleValue& current = meta["dataset_meta"]["classes"];
  const PickleValue& listed = current.items.empty() ? meta["CLASSES"] : current;
  if (listed.items.size() > kMaxNames) return {};
  std::vector<std::string> names;
  for (const PickleValue* name : listed.items) {
    if (name->kind != Kind::text || name->text.size() > kMaxPthName) return {};
    names.emplace_back(name->text);
  }
  return names;
}

// A tensor is pickled as a call of the function that rebuilds it.
struct Recipe {
  std::string_view function;
  const PickleValue* arguments;
};

// Looks through the calls that only make a tensor a Parameter, or give it attributes.
std::optional<Recipe> recipe_of(const PickleValue& value) {
  if (value.kind != Kind::object || !value.module.starts_with("torch.")) return std::nullopt;
  Recipe recipe{value.text, value.arguments};
  if (recipe.function.starts_with("_rebuild_parameter") || recipe.function == "Parameter") {
    const PickleValue& data = (*recipe.arguments)[0];
    recipe = {data.text, data.arguments};
  }
  if (recipe.function.starts_with("_rebuild_from_type")) {
    recipe = {(*recipe.arguments)[0].text, &(*recipe.arguments)[2]};
  }
  return recipe.function.starts_with("_rebuild_") ? std::optional(recipe) : std::nullopt;
}

std::vector<std::int64_t> read_extents(const PickleValue& tuple) {
  if (tuple.items.size() > kMaxDimensions) {
    throw InputError("a tensor has more than the limit of {} dimensions", kMaxDimensions);
  }
  std::vector<std::int64_t> extents;
  extents.reserve(tuple.items.size());
  for (const PickleValue* item : tuple.items) extents.push_back(read_extent(*item));
  return extents;
}

// Whether every element of a view lies in a storage of `length` elements.
bool fits(at::IntArrayRef shape, at::IntArrayRef strides, std::uint64_t offset,
          std::uint64_t length) {
  if (shape.size() != strides.size()) return false;
  std::uint64_t count = 1;  // As if no size were 0: ATen computes strides from that.
  std::uint64_t last = offset;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const auto size = static_cast<std::uint64_t>(std::max<std::int64_t>(shape[i], 1));
    std::uint64_t reach = 0;
    if (c10::mul_overflows(count, size, &count) ||
        c10::mul_overflows(size - 1, static_cast<std::uint64_t>(strides[i]), &reach) ||
        c10::add_overflows(last, reach, &last)) {
      return false;
    }
  }
  return count <= 1ULL << 48U && (last < length || std::ranges::count(shape, 0) > 0);
}

// Gathers the tensors of a dict, and those of the dicts in it under dotted names.
class Collector {
 public:
  explicit Collector(PthContainer& container) : container_(container) {}

  TensorMap collect(const PickleValue& dict) && {
    visit(dict, "", 0);
    return std::move(tensors_);
  }

 private:
  void visit(const PickleValue& dict, const std::string& prefix, int depth) {
    if (depth == kMaxDepth || !visited_.insert(&dict).second) return;
    for (const auto& [key, value] : dict.entries) {
      const std::optional<Recipe> recipe = recipe_of(*value);
      if (key->kind != Kind::text || (!recipe && value->entries.empty())) continue;
      if (prefix.size() + key->text.size() > kMaxPthName || ++names_ > kMaxNames) {
        throw InputError("its names are over the limit of {}, each of {} bytes",
                         fmt::group_digits(kMaxNames), fmt::group_digits(kMaxPthName));
      }
      const std::string name = prefix + std::string(key->text);
      if (recipe) {
        tensors_[name] = rebuild(*recipe, name);
      } else {
        visit(*value, name + ".", depth + 1);
      }
    }
  }

  // (storage, offset, shape, strides, requires_grad, hooks, flags), of which the last three came
  // later. The flags mark values that are yet to be negated.
  at::Tensor rebuild(const Recipe& recipe, const std::string& name) {
    const PickleValue& arguments = *recipe.arguments;
    if ((recipe.function != "_rebuild_tensor" && recipe.function != "_rebuild_tensor_v2") ||
        !arguments[6].entries.empty()) {
      throw InputError(
          "'{}' is a kind of tensor that Keel does not read ({:.100})\n"
          "Save it as a dense tensor of 16, 32 or 64-bit floats.",
          name, recipe.function);
    }
    const PthStorage storage = PthStorage::read(arguments[0]);
    const std::int64_t offset = storage.offset + read_extent(arguments[1]);
    const std::vector<std::int64_t> shape = read_extents(arguments[2]);
    const std::vector<std::int64_t> strides = read_extents(arguments[3]);
    const at::Tensor& bytes = bytes_of(storage.key);
    const auto element_size = static_cast<std::int64_t>(c10::elementSize(storage.type));
    const std::int64_t length = bytes.numel() / element_size;
    if (!fits(shape, strides, offset, length)) {
      throw InputError("the file is damaged: the tensor '{}' lies outside its storage", name);
    }
    if (std::ranges::count(shape, 0) > 0) return at::empty(shape, storage.type);
    return bytes.narrow(0, 0, length * element_size)
        .view(storage.type)
        .as_strided(shape, strides, offset);
  }

  const at::Tensor& bytes_of(std::string_view storage) {
    at::Tensor& bytes = storages_[storage];
    if (!bytes.defined()) {
      const std::size_t size = container_.size_of(storage);
      bytes = at::empty({static_cast<std::int64_t>(size)}, at::kByte);
      if (size > 0) container_.read(storage, {static_cast<char*>(bytes.data_ptr()), size});
    }
    return bytes;
  }

  PthContainer& container_;
  std::map<std::string_view, at::Tensor> storages_;
  std::set<const PickleValue*> visited_;
  std::size_t names_ = 0;
  TensorMap tensors_;
};

}  // namespace

Weights parse_pth(std::string_view bytes, std::string_view source) {
  try {
    const auto container = bytes.starts_with("PK") ? open_zip_pth(bytes) : open_legacy_pth(bytes);
    const PickleValue& root = container->root();
    Weights weights{Collector(*container).collect(state_dict_in(root)), class_names_in(root)};
    if (weights.tensors.empty()) {
      throw InputError(
          "it holds no tensors by name\nSave a model's with torch.save(model.state_dict(), FILE).");
    }
    return weights;
  } catch (const InputError& error) {
    throw InputError("{}: {}", source, error.what());
  }
}

}  // namespace keel
