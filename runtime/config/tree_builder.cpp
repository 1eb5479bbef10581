#include "runtime/config/tree_builder.h"

#include <utility>

namespace keel {

bool TreeBuilder::expects_key() const {
  return !open_.empty() && open_.back().container.get_if<Node::Map>() && !open_.back().key;
}

void TreeBuilder::add_key(std::string key, const Origin& origin) {
  Level& level = open_.back();
  const auto& map = std::get<Node::Map>(level.container.value);
  if (const Node* first = map.find(key)) {
    throw InputError("{}: duplicate key '{}'\nIt is first set at {}. Keep one of the two.",
                     origin.text(), key, first->origin.text());
  }
  if (map.size() == kMaxConfigKeys) {
    throw InputError("{}: a mapping may have at most {} keys", origin.text(), kMaxConfigKeys);
  }
  level.key = std::move(key);
  level.key_origin = origin;
}

void TreeBuilder::add_value(Node value) {
  admit(value);
  attach(std::move(value));
}

void TreeBuilder::open(Node container) {
  admit(container);
  open_.push_back({std::move(container)});
}

void TreeBuilder::close() {
  Node container = std::move(innermost());
  open_.pop_back();
  attach(std::move(container));
}

void TreeBuilder::admit(const Node& value) {
  if (expects_key()) {
    throw InputError("{}: a key must be a name, not {}", value.origin.text(), describe(value));
  }
  budget_.charge(value, static_cast<int>(open_.size()), value.origin);
}

void TreeBuilder::attach(Node value) {
  if (open_.empty()) {
    root_ = std::move(value);
  } else if (auto* list = innermost().get_if<Node::List>()) {
    list->push_back(std::move(value));
  } else {
    Level& level = open_.back();
    value.origin = level.key_origin;  // A block's first line is the one after its key.
    std::get<Node::Map>(level.container.value)[*level.key] = std::move(value);
    level.key.reset();
  }
}

}  // namespace keel
