#include "runtime/config/translation/dialect.h"

#include <algorithm>

#include "runtime/config/merge.h"
#include "runtime/config/sections.h"
#include "runtime/config/variables.h"

namespace keel::translation {
namespace {

void visit_values(Node& node, const std::string& path,
                  const std::function<void(Node&, const std::string& path)>& visit) {
  visit(node, path);
  const std::string prefix = path.empty() ? "" : path + ".";
  if (auto* list = node.get_if<Node::List>()) {
    for (std::size_t i = 0; i < list->size(); ++i)
      visit_values((*list)[i], prefix + std::to_string(i), visit);
  } else if (auto* map = node.get_if<Node::Map>()) {
    for (auto& [key, value] : *map) visit_values(value, prefix + key, visit);
  }
}

bool reads(const Dialect& dialect, std::string_view key) {
  return std::ranges::count(dialect.sections, key) > 0;
}

}  // namespace

const Dialect* dialect_of(const Node& config) {
  for (const char* path :
       {"train_dataloader.dataset", "val_dataloader.dataset", "test_dataloader.dataset"}) {
    if (config.find(path)) return nullptr;
  }
  for (const Dialect* dialect : {&slrt_dialect(), &mmcv1_dialect()}) {
    if (dialect->recognises(config)) return dialect;
  }
  return nullptr;
}

// In the oldest configs, train_cfg and test_cfg belong to the model. Nobody means that in an
// override.
bool applies_to_translation(const Dialect& dialect, const Override& setting) {
  const std::string key = setting.path.substr(0, setting.path.find('.'));
  return is_section(key) && (!reads(dialect, key) || key == "train_cfg" || key == "test_cfg");
}

Node translate(const Dialect& dialect, Node config, const std::vector<Override>& overrides) {
  visit_values(config, "", [](Node& value, const std::string& path) {
    value.origin = value.origin.under_key(path);
  });
  Node::Map own;
  Node::Map todays;
  for (auto& [key, value] : std::get<Node::Map>(config.value)) {
    if (reads(dialect, key) || is_section(key))
      (reads(dialect, key) ? own : todays)[key] = std::move(value);
  }
  Node result = dialect.translate(Node{std::move(own), config.origin}).node();
  merge(result, {std::move(todays), config.origin});

  visit_values(result, "", [](Node& value, const std::string& path) {
    if (value.origin.key() && *value.origin.key() == path)
      value.origin = value.origin.under_key("");
    if (auto* text = value.get_if<std::string>()) *text = escape_variables(*text);
  });
  apply_overrides(result, overrides);
  return expand_variables(result).root;
}

}  // namespace keel::translation
