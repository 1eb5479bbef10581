#include "runtime/config/merge.h"

#include <utility>

#include "runtime/config/variables.h"

namespace keel {
namespace {

bool replaces_base(const Node::Map& map) {
  const Node* marker = map.find(kDeleteKey);
  if (!marker) return false;
  if (const bool* flag = marker->get_if<bool>()) return *flag;
  throw InputError("{}: _delete_ must be true or false, not {}", marker->origin.text(),
                   describe(*marker));
}

}  // namespace

void merge(Node& base, Node child) {
  auto* entries = child.get_if<Node::Map>();
  if (!entries || base.is_null() || replaces_base(*entries)) {
    // A marker that has done its work must not act again where a child config copies the mapping.
    if (entries && !base.is_null()) entries->erase(kDeleteKey);
    base = std::move(child);
    return;
  }
  if (whole_variable(base)) base = {Node::Map{{std::string(kBaseKey), base}}};
  auto* inherited = base.get_if<Node::Map>();
  if (!inherited) {
    throw InputError(
        "{}: this mapping cannot be merged with {} that it inherits from {}\n"
        "Add `_delete_: true` to replace it, or in Python `_delete_=True`.",
        child.origin.text(), describe(base), base.origin.text());
  }
  base.origin = child.origin;
  for (auto& [key, value] : *entries) merge((*inherited)[key], std::move(value));
}

}  // namespace keel
