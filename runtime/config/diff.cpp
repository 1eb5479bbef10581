#include "runtime/config/diff.h"

#include <optional>

#include "runtime/config/writer.h"

namespace keel {
namespace {

bool same_value(const Node& a, const Node& b) {
  const auto* integer = a.get_if<std::int64_t>();
  const auto* real = b.get_if<double>();
  if (integer && real) return static_cast<double>(*integer) == *real;
  if (a.get_if<double>() && b.get_if<std::int64_t>()) return same_value(b, a);
  return to_inline_yaml(a) == to_inline_yaml(b);
}

// The keys by which to compare `a` and `b`, or nothing if they must be compared whole.
std::optional<std::vector<std::string>> parts_of(const Node& a, const Node& b) {
  const auto* first = a.get_if<Node::List>();
  const auto* second = b.get_if<Node::List>();
  Named<std::monostate> keys;
  if (first && second && first->size() == second->size()) {
    std::vector<std::string> indices(first->size());
    for (std::size_t i = 0; i < first->size(); ++i) indices[i] = std::to_string(i);
    return indices;
  }
  for (const Node* node : {&a, &b}) {
    if (node->is_null()) continue;
    const auto* map = node->get_if<Node::Map>();
    if (!map) return std::nullopt;
    for (const auto& [key, value] : *map) keys[key] = {};
  }
  return keys.names();
}

void compare(const Node& before, const Node& after, const std::string& path,
             std::vector<Difference>& found) {
  const auto keys = parts_of(before, after);
  if (!keys) {
    if (same_value(before, after)) return;
    found.push_back({path, to_inline_yaml(before), to_inline_yaml(after)});
    return;
  }
  const Node absent;
  for (const std::string& key : *keys) {
    const Node* old_value = before.child(key);
    const Node* new_value = after.child(key);
    compare(old_value ? *old_value : absent, new_value ? *new_value : absent,
            path.empty() ? key : fmt::format("{}.{}", path, key), found);
  }
}

}  // namespace

std::vector<Difference> differences(const Node& before, const Node& after) {
  std::vector<Difference> found;
  compare(before, after, "", found);
  return found;
}

}  // namespace keel
