#include "runtime/config/python/merging.h"

#include "runtime/config/merge.h"
#include "runtime/config/python/containers.h"

namespace keel::python {
namespace {

bool asks_to_replace(Heap& heap, Dict& dict) {
  const Value* marker = find_key(heap, dict, {kDeleteKey});
  return marker && is_true(*marker);
}

// Takes `_delete_` out, and says whether it was true.
bool take_delete_marker(Heap& heap, Dict& dict) {
  const bool replaces = asks_to_replace(heap, dict);
  dict.entries.erase(kDeleteKey);
  return replaces;
}

// Both are copies, so neither shares anything or contains itself.
void merge_copies(Heap& heap, Dict& base, Dict& child) {
  if (take_delete_marker(heap, child)) base.entries = {};
  take_delete_marker(heap, base);
  for (const auto& [name, entry] : child.entries) {
    Dict* part = entry.value.dict();
    if (Value* old = find_key(heap, base, entry.key); part && old && old->dict()) {
      merge_copies(heap, *old->dict(), *part);
      old->origin = entry.value.origin;
      continue;
    }
    if (part) take_delete_marker(heap, *part);
    set_key(heap, base, entry.key, entry.value);
  }
}

}  // namespace

void merge_dict(Heap& heap, const Value& dict, const Value& other) {
  Dict& merged = as_dict(deep_copy(heap, dict));
  merge_copies(heap, merged, as_dict(deep_copy(heap, other)));
  dict.dict()->entries = std::move(merged.entries);
}

void refuse_ignored_delete(Heap& heap, Dict& dict, Dict& other, int depth) {
  if (asks_to_replace(heap, other)) {
    throw Problem(
        "update() does not obey _delete_, so the base's keys would stay\nUse merge(), or assign "
        "the new dict to its key.");
  }
  for (const auto& [name, entry] : other.entries) {
    const Value* old = find_key(heap, dict, entry.key);
    if (old && old->dict() && entry.value.dict()) {
      refuse_ignored_delete(heap, *old->dict(), *entry.value.dict(), deeper(depth));
    }
  }
}

}  // namespace keel::python
