#include "runtime/config/node.h"

#include <utility>

#include "runtime/config/writer.h"
#include "runtime/core/text.h"

namespace keel {

Origin::Origin(std::string source)
    : source_(std::make_shared<const std::string>(std::move(source))) {}

Origin Origin::of_override(std::string source) {
  Origin result(std::move(source));
  result.is_override_ = true;
  return result;
}

Origin Origin::at_line(int line) const {
  Origin result = *this;
  result.line_ = line;
  result.key_ = nullptr;
  return result;
}

Origin Origin::under_key(std::string path) const {
  Origin result = *this;
  result.key_ = path.empty() ? nullptr : std::make_shared<const std::string>(std::move(path));
  return result;
}

std::string Origin::text() const {
  if (!source_) return "config";
  const std::string place = line_ > 0 ? fmt::format("{}:{}", *source_, line_) : *source_;
  return key_ ? fmt::format("{} ({})", place, *key_) : place;
}

const Node* Node::child(std::string_view key) const {
  if (const auto* map = get_if<Map>()) return map->find(key);
  const auto* list = get_if<List>();
  const auto index = parse_number<std::size_t>(key);
  return list && index && *index < list->size() ? &(*list)[*index] : nullptr;
}

Node* Node::child(std::string_view key) {
  return const_cast<Node*>(std::as_const(*this).child(key));
}

const Node* Node::find(std::string_view path) const {
  const Node* node = this;
  for (const std::string_view key : split(path, '.')) {
    if (node) node = node->child(key);
  }
  return node;
}

std::string describe(const Node& node) {
  if (node.get_if<Node::Map>()) return "a mapping";
  if (node.get_if<Node::List>()) return "a list";
  if (const auto* text = node.get_if<std::string>()) return fmt::format("the text '{:.80}'", *text);
  if (node.is_null() || node.get_if<bool>()) return to_inline_yaml(node);
  return "the number " + to_inline_yaml(node);
}

void SizeBudget::charge(const Node& node, int depth, const Origin& origin) {
  if (depth > kMaxConfigDepth) {
    throw InputError("{}: nested more than {} levels deep", origin.text(), kMaxConfigDepth);
  }
  weight_ += sizeof(Node);
  if (const auto* text = node.get_if<std::string>()) weight_ += text->size();
  if (weight_ > kMaxConfigWeight) {
    throw InputError("{}: the config grows past the limit of {} here", origin.text(),
                     format_bytes(kMaxConfigWeight));
  }
  if (const auto* list = node.get_if<Node::List>()) {
    for (const Node& item : *list) charge(item, depth + 1, origin);
  } else if (const auto* map = node.get_if<Node::Map>()) {
    for (const auto& [key, item] : *map) {
      weight_ += key.size();
      charge(item, depth + 1, origin);
    }
  }
}

}  // namespace keel
