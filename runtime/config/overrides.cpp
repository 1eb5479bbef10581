#include "runtime/config/overrides.h"

#include "runtime/config/merge.h"
#include "runtime/config/scalar.h"
#include "runtime/config/variables.h"
#include "runtime/config/yaml_reader.h"
#include "runtime/core/text.h"

namespace keel {
namespace {

// Splits at the commas outside brackets and quotes.
std::vector<std::string_view> split_items(std::string_view text, const Origin& origin) {
  std::vector<std::string_view> items;
  std::size_t start = 0;
  int depth = 0;
  char quote = 0;
  for (std::size_t i = 0; i < text.size() && depth >= 0; ++i) {
    const char c = text[i];
    const bool starts_value =
        i == 0 || std::string_view("[({, ").find(text[i - 1]) != std::string_view::npos;
    if (quote) {
      if (c == quote) quote = 0;
      if (c == '\\' && quote == '"') ++i;
    } else if ((c == '"' || c == '\'') && starts_value) {
      quote = c;
    } else if (c == '[' || c == '(' || c == '{') {
      ++depth;
    } else if (c == ']' || c == ')' || c == '}') {
      --depth;
    } else if (c == ',' && depth == 0) {
      items.push_back(text.substr(start, i - start));
      start = i + 1;
    }
  }
  if (depth != 0 || quote) {
    throw InputError("{}: the value has an unmatched bracket or quote", origin.text());
  }
  items.push_back(text.substr(start));
  return items;
}

bool enclosed(std::string_view text, char open, char close) {
  return text.size() >= 2 && text.front() == open && text.back() == close;
}

Node parse_value(std::string_view text, const Origin& origin, int depth) {
  if (depth > kMaxConfigDepth) {
    throw InputError("{}: nested more than {} levels deep", origin.text(), kMaxConfigDepth);
  }
  text = trim(text);
  std::vector<std::string_view> items = split_items(text, origin);
  if (items.size() == 1) {
    if (enclosed(text, '{', '}')) {
      return {parse_yaml_config(std::string(text), origin).value, origin};
    }
    const bool quoted = enclosed(text, '"', '"') || enclosed(text, '\'', '\'');
    if (!quoted && !enclosed(text, '[', ']') && !enclosed(text, '(', ')')) {
      return parse_scalar(text, origin);
    }
    text = text.substr(1, text.size() - 2);
    if (quoted) return {std::string(text), origin};
    items = split_items(text, origin);
  }
  if (trim(items.back()).empty()) items.pop_back();
  Node::List list;
  for (const std::string_view item : items) list.push_back(parse_value(item, origin, depth + 1));
  return {std::move(list), origin};
}

bool leads_through_variable(const Node& root, std::string_view path) {
  const Node* node = &root;
  for (const std::string_view key : split(path, '.')) {
    if (!node) break;
    if (whole_variable(*node) || node->child(kBaseKey)) return true;
    node = node->child(key);
  }
  return false;
}

// Replaces a variable by a copy of its definition, so that part of the copy can be changed.
void inline_variable(Node& node, const Node& root) {
  for (int hops = 0; hops < kMaxConfigDepth; ++hops) {
    const Node* base = node.child(kBaseKey);
    const auto path = whole_variable(base ? *base : node);
    const Node* definition = path ? root.find(*path) : nullptr;
    if (!definition) return;
    Node copy = *definition;
    if (base) {
      node.get_if<Node::Map>()->erase(kBaseKey);
      merge(copy, std::move(node));
    }
    node = std::move(copy);
  }
}

void apply(Node& root, const Override& setting) {
  const Origin& origin = setting.value.origin;
  const auto keys = split(setting.path, '.');
  if (keys.size() > kMaxConfigDepth) throw InputError("{}: the path is too long", origin.text());
  Node* node = &root;
  for (const std::string_view key : keys) {
    inline_variable(*node, root);
    if (node->is_null()) *node = {Node::Map{}, origin};
    if (auto* map = node->get_if<Node::Map>()) {
      node = &(*map)[key];
    } else if (Node* item = node->child(key)) {
      node = item;
    } else if (const auto* list = node->get_if<Node::List>()) {
      throw InputError("{}: '{}' is not an index of the list at {}, which has {} items",
                       origin.text(), key, node->origin.text(), list->size());
    } else {
      throw InputError("{}: cannot set '{}' inside {} ({})", origin.text(), key, describe(*node),
                       node->origin.text());
    }
  }
  merge(*node, setting.value);
}

}  // namespace

Override parse_override(std::string_view assignment) {
  const auto equals = assignment.find('=');
  const std::string path(trim(assignment.substr(0, equals)));
  if (equals == std::string_view::npos || std::ranges::count(split(path, '.'), "") > 0) {
    throw InputError("--cfg-options: '{}' is not KEY=VALUE\nFor example: train_cfg.max_epochs=5",
                     assignment);
  }
  return {path, parse_value(assignment.substr(equals + 1),
                            Origin::of_override("--cfg-options " + path), 0)};
}

void apply_overrides(Node& root, const std::vector<Override>& overrides) {
  // A variable gets its final value before any use of it is copied.
  std::vector<const Override*> later;
  for (const Override& setting : overrides) {
    if (leads_through_variable(root, setting.path)) {
      later.push_back(&setting);
    } else {
      apply(root, setting);
    }
  }
  for (const Override* setting : later) apply(root, *setting);
}

}  // namespace keel
