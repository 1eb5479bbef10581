#include "runtime/checkpoint/pth_storage.h"

#include "runtime/core/named.h"

namespace keel {
namespace {

using Classes = Named<c10::ScalarType>;

const Classes& storage_classes() {
  static const Classes classes{{"DoubleStorage", c10::kDouble}, {"FloatStorage", c10::kFloat},
                               {"HalfStorage", c10::kHalf},     {"BFloat16Storage", c10::kBFloat16},
                               {"LongStorage", c10::kLong},     {"IntStorage", c10::kInt},
                               {"ShortStorage", c10::kShort},   {"CharStorage", c10::kChar},
                               {"ByteStorage", c10::kByte},     {"UntypedStorage", c10::kByte},
                               {"BoolStorage", c10::kBool}};
  return classes;
}

}  // namespace

bool PthStorage::is_one(const PickleValue& value) {
  return value.kind == PickleValue::Kind::persistent && (*value.arguments)[0].text == "storage";
}

// ("storage", class, key, device, size), and in the older format None or (key, offset, size).
PthStorage PthStorage::read(const PickleValue& value) {
  const PickleValue& fields = *value.arguments;
  if (!is_one(value) || fields[2].text.size() > kMaxPthName) {
    throw InputError("the file is damaged: a tensor has no storage");
  }
  const c10::ScalarType* type = storage_classes().find(fields[1].text);
  if (!type) throw InputError("holds a {:.100}, which Keel does not read", fields[1].text);
  return {fields[2].text, *type, fields[5].items.empty() ? 0 : read_extent(fields[5][1])};
}

std::string_view PthStorage::class_of(c10::ScalarType type) {
  const auto entry = std::ranges::find(storage_classes(), type, &Classes::Entry::second);
  if (entry == storage_classes().end()) {
    throw InternalError("tensors of type {} cannot be saved", c10::toString(type));
  }
  return entry->first;
}

std::int64_t read_extent(const PickleValue& value) {
  if (value.kind != PickleValue::Kind::integer || value.integer < 0 || value.integer > 1LL << 48U) {
    throw InputError("the file is damaged: a tensor has an impossible shape");
  }
  return value.integer;
}

}  // namespace keel
