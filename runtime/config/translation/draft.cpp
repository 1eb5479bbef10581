#include "runtime/config/translation/draft.h"

#include <algorithm>

#include "runtime/config/diff.h"
#include "runtime/config/json_reader.h"
#include "runtime/config/yaml_reader.h"
#include "runtime/core/text.h"

namespace keel::translation {
namespace {

void place_at(Node& node, const Origin& origin) {
  node.origin = origin;
  if (auto* list = node.get_if<Node::List>()) {
    for (Node& item : *list) place_at(item, origin);
  } else if (auto* map = node.get_if<Node::Map>()) {
    for (auto& [key, value] : *map) place_at(value, origin);
  }
}

}  // namespace

Draft::Draft(Node node) : node_(std::move(node)) {
  if (node_.is_null()) node_.value = Node::Map{};
  if (!node_.get_if<Node::Map>())
    throw InputError("{}: this must be a mapping, not {}", origin().text(), describe(node_));
}

Draft::Draft(std::string_view type, const Origin& origin) : node_{Node::Map{}, origin} {
  retype(type);
}

bool Draft::empty() const { return std::get<Node::Map>(node_.value).empty(); }

const Node* Draft::find(std::string_view path) const {
  const Node* value = node_.find(path);
  return value && !value->is_null() ? value : nullptr;
}

Node Draft::take(std::string_view key) {
  const Node* found = node_.child(key);
  Node value = found ? *found : Node{{}, origin()};
  std::get<Node::Map>(node_.value).erase(key);
  return value;
}

std::vector<Draft> Draft::take_list(std::string_view key) {
  Node value = take(key);
  if (const auto* items = value.get_if<Node::List>()) return {items->begin(), items->end()};
  if (value.is_null()) return {};
  return {Draft(std::move(value))};
}

Draft& Draft::set(std::string_view path, Node value) {
  if (value.is_null()) return *this;
  Node* place = &node_;
  for (const std::string_view key : split(path, '.')) {
    if (place->is_null()) place->origin = value.origin;
    *place = Draft(std::move(*place)).node_;
    place = &std::get<Node::Map>(place->value)[key];
  }
  *place = std::move(value);
  return *this;
}

Draft& Draft::set(std::string_view path, const std::vector<Draft>& items) {
  Node::List list;
  for (const Draft& item : items) list.push_back(item.node_);
  return set(path, Node{std::move(list), items.empty() ? origin() : items.front().origin()});
}

Draft& Draft::set(std::string_view path, const Json& value) {
  Node node = parse_json_config(json_text(value), origin());
  const Node* replaced = find(path);
  place_at(node, replaced ? replaced->origin : origin());
  return set(path, std::move(node));
}

Draft& Draft::update(const Draft& other) {
  for (const auto& [key, value] : std::get<Node::Map>(other.node_.value)) {
    if (!value.is_null()) std::get<Node::Map>(node_.value)[key] = value;
  }
  return *this;
}

Draft& Draft::reverse(std::string_view key) {
  Node* value = node_.child(key);
  if (auto* pair = value ? value->get_if<Node::List>() : nullptr) std::ranges::reverse(*pair);
  return *this;
}

Draft& Draft::drop(std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) take(key);
  return *this;
}

Draft& Draft::drop_if(std::string_view key, std::string_view value) {
  const Node* own = find(key);
  if (!own || differences(*own, parse_yaml_config(std::string(value), {})).empty()) take(key);
  return *this;
}

Draft& Draft::edit(std::string_view key, const std::function<void(Draft&)>& change) {
  const auto rewrite = [&](Node& node) {
    if (!node.get_if<Node::Map>()) return;
    Draft draft(std::move(node));
    change(draft);
    node = std::move(draft.node_);
  };
  Node* value = node_.child(key);
  if (!value) return *this;
  rewrite(*value);
  if (auto* items = value->get_if<Node::List>()) std::ranges::for_each(*items, rewrite);
  return *this;
}

bool names_any_type(const Node& node, std::initializer_list<std::string_view> types) {
  if (const auto* list = node.get_if<Node::List>()) {
    return std::ranges::any_of(*list,
                               [&](const Node& item) { return names_any_type(item, types); });
  }
  const auto* map = node.get_if<Node::Map>();
  return map && std::ranges::any_of(*map, [&](const Node::Map::Entry& entry) {
           const auto* text = entry.second.get_if<std::string>();
           return (entry.first == "type" && text && is_one_of(*text, types)) ||
                  names_any_type(entry.second, types);
         });
}

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

}  // namespace keel::translation
