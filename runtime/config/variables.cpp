#include "runtime/config/variables.h"

#include <algorithm>
#include <map>

#include "runtime/config/merge.h"
#include "runtime/config/writer.h"
#include "runtime/core/text.h"

namespace keel {
namespace {

class Expander {
 public:
  explicit Expander(const Node& root) : root_(root) {}

  Expansion run() && {
    Node root = expand(root_, 0);
    return {std::move(root), std::move(referenced_), std::move(paths_)};
  }

 private:
  Node expand(const Node& node, int depth) {
    if (const auto path = whole_variable(node)) {
      const Node& value = look_up(*path, node.origin);
      budget_.charge(value, depth, node.origin);
      return value;
    }
    if (const auto* text = node.get_if<std::string>()) {
      return {interpolate(*text, node.origin), node.origin};
    }
    if (const auto* list = node.get_if<Node::List>()) {
      Node::List items;
      for (const Node& item : *list) items.push_back(expand(item, depth + 1));
      return {std::move(items), node.origin};
    }
    return node.get_if<Node::Map>() ? expand_mapping(node, depth) : node;
  }

  Node expand_mapping(const Node& node, int depth) {
    Node::Map entries;
    for (const auto& [key, value] : *node.get_if<Node::Map>()) {
      if (key != kBaseKey) entries[key] = expand(value, depth + 1);
    }
    const Node* base = node.child(kBaseKey);
    if (base && !whole_variable(*base)) {
      throw InputError("{}: only a file's top level may name a _base_ file", base->origin.text());
    }
    Node result = base ? expand(*base, depth) : Node{};
    merge(result, {std::move(entries), node.origin});
    return result;
  }

  std::string interpolate(std::string_view text, const Origin& origin) {
    std::string result;
    for (auto start = text.find("${"); start != std::string_view::npos; start = text.find("${")) {
      if (start > 0 && text[start - 1] == '$') {
        result.append(text.substr(0, start)).push_back('{');
        text.remove_prefix(start + 2);
        continue;
      }
      const auto end = text.find('}', start);
      if (end == std::string_view::npos) throw InputError("{}: '${{' has no '}}'", origin.text());
      const std::string path(trim(text.substr(start + 2, end - start - 2)));
      const Node& value = look_up(path, origin);
      if (value.is_null() || value.get_if<Node::Map>() || value.get_if<Node::List>()) {
        throw InputError("{}: ${{{}}} is {}, which cannot be part of a text", origin.text(), path,
                         describe(value));
      }
      budget_.charge(value, 0, origin);
      result += text.substr(0, start);
      result += value.get_if<std::string>() ? *value.get_if<std::string>() : to_inline_yaml(value);
      text.remove_prefix(end + 1);
    }
    return result.append(text);
  }

  const Node& look_up(const std::string& path, const Origin& origin) {
    paths_.insert(path);
    const Node* node = &root_;
    bool expanded = false;
    std::string walked;
    for (const std::string_view key : split(path, '.')) {
      if (walked.empty()) referenced_.emplace(key);
      if (!expanded && (whole_variable(*node) || node->child(kBaseKey))) {
        node = &expand_once(walked, *node, origin);
        expanded = true;
      }
      const auto* map = node->get_if<Node::Map>();
      node = node->child(key);
      if (!node) {
        throw InputError("{}: the variable ${{{}}} is not defined\n{}", origin.text(), path,
                         suggest(key, map ? map->names() : std::vector<std::string>{}));
      }
      walked.append(walked.empty() ? "" : ".").append(key);
    }
    return expanded ? *node : expand_once(path, *node, origin);
  }

  const Node& expand_once(const std::string& path, const Node& node, const Origin& origin) {
    if (const auto known = values_.find(path); known != values_.end()) return known->second;
    if (std::ranges::count(in_progress_, path) > 0) {
      throw InputError("{}: the variable ${{{}}} depends on itself: {} -> {}", origin.text(), path,
                       fmt::join(in_progress_, " -> "), path);
    }
    if (in_progress_.size() == kMaxConfigDepth) {
      throw InputError("{}: variables refer to each other more than {} deep", origin.text(),
                       kMaxConfigDepth);
    }
    in_progress_.push_back(path);
    Node value = expand(node, 0);
    in_progress_.pop_back();
    return values_[path] = std::move(value);
  }

  const Node& root_;
  std::map<std::string, Node> values_;
  std::vector<std::string> in_progress_;
  std::set<std::string> referenced_;
  std::set<std::string> paths_;
  SizeBudget budget_;
};

void drop_delete_markers(Node& node) {
  if (auto* list = node.get_if<Node::List>()) {
    for (Node& item : *list) drop_delete_markers(item);
  } else if (auto* map = node.get_if<Node::Map>()) {
    map->erase(kDeleteKey);
    for (auto& [key, value] : *map) drop_delete_markers(value);
  }
}

}  // namespace

Expansion expand_variables(const Node& root) {
  Expansion result = Expander(root).run();
  drop_delete_markers(result.root);
  return result;
}

std::set<std::string> variable_paths(const Node& node) {
  std::set<std::string> paths;
  if (const auto* list = node.get_if<Node::List>()) {
    for (const Node& item : *list) paths.merge(variable_paths(item));
  } else if (const auto* map = node.get_if<Node::Map>()) {
    for (const auto& [key, value] : *map) paths.merge(variable_paths(value));
  } else if (const auto* text = node.get_if<std::string>()) {
    for (auto at = text->find("${"); at != std::string::npos; at = text->find("${", at + 2)) {
      const std::string_view rest = std::string_view(*text).substr(at + 2);
      if (at == 0 || (*text)[at - 1] != '$') paths.emplace(trim(rest.substr(0, rest.find('}'))));
    }
  }
  return paths;
}

std::optional<std::string> whole_variable(const Node& node) {
  const auto* text = node.get_if<std::string>();
  if (!text || !text->starts_with("${") || text->find('}') != text->size() - 1) return std::nullopt;
  return std::string(trim(std::string_view(*text).substr(2, text->size() - 3)));
}

std::string escape_variables(std::string_view text) {
  std::string result;
  for (auto at = text.find("${"); at != std::string_view::npos; at = text.find("${")) {
    result.append(text.substr(0, at)).append("$${");
    text.remove_prefix(at + 2);
  }
  return result.append(text);
}

std::optional<std::string> unescape_variables(std::string_view text) {
  std::string result;
  for (auto at = text.find("${"); at != std::string_view::npos; at = text.find("${")) {
    if (at == 0 || text[at - 1] != '$') return std::nullopt;
    result.append(text.substr(0, at)).push_back('{');
    text.remove_prefix(at + 2);
  }
  return result.append(text);
}

}  // namespace keel
