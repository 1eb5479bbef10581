#include "runtime/config/sections.h"

#include <algorithm>

#include "runtime/config/diff.h"
#include "runtime/core/text.h"

namespace keel {
namespace {

const std::vector<std::string>& section_names() {
  // clang-format off
  static const std::vector<std::string> names{
      "model", "data_preprocessor", "default_scope", "load_from", "resume", "work_dir", "randomness",
      "train_dataloader", "val_dataloader", "test_dataloader", "val_evaluator", "test_evaluator",
      "train_cfg", "val_cfg", "test_cfg", "optim_wrapper", "param_scheduler", "auto_scale_lr",
      "default_hooks", "custom_hooks", "log_level", "log_processor", "env_cfg",
      "guards", "runtime",
      // MMEngine's own, which Keel reports as not applying or refuses.
      "activation_checkpointing", "compile", "custom_imports", "efficient_conv_bn_eval",
      "experiment_name", "find_unused_parameters", "launcher", "model_wrapper_cfg", "sync_bn",
      "visualizer"};
  // clang-format on
  return names;
}

// Short names get less slack: `conv_cfg` is a common helper, two edits from `env_cfg`.
bool is_near_miss(std::string_view key, std::string_view section) {
  return edit_distance(key, section) <= (section.size() > 8 ? 2U : 1U);
}

// The paths at and below `node` whose value is `value`, or is text that starts with it.
void find_uses(const Node& node, const std::string& path, const Node& value,
               std::vector<std::string>& uses) {
  const auto* text = node.get_if<std::string>();
  const auto* start = value.get_if<std::string>();
  if (text && start
          ? text->starts_with(*start)
          : node.value.index() == value.value.index() && differences(node, value).empty()) {
    uses.push_back(path);
  } else if (const auto* map = node.get_if<Node::Map>()) {
    for (const auto& [key, item] : *map) {
      find_uses(item, fmt::format("{}.{}", path, key), value, uses);
    }
  } else if (const auto* list = node.get_if<Node::List>()) {
    for (std::size_t i = 0; i < list->size(); ++i) {
      find_uses((*list)[i], fmt::format("{}.{}", path, i), value, uses);
    }
  }
}

}  // namespace

bool is_section(std::string_view key) { return std::ranges::count(section_names(), key) > 0; }

void check_helper_variables(const Node& root, const std::set<std::string>& referenced,
                            const std::set<std::string>& overridden) {
  for (const auto& [key, value] : std::get<Node::Map>(root.value)) {
    if (is_section(key) || referenced.contains(key)) continue;
    std::vector<std::string> meant = section_names();
    meant.emplace_back("_base_");
    if (const auto section = nearest_name(key, meant); section && is_near_miss(key, *section)) {
      throw InputError(
          "{}: unknown section '{}'\nDid you mean '{}'? If it is a helper variable, rename it.",
          value.origin.text(), key, *section);
    }
    if (overridden.contains(key)) {
      meant.insert(meant.begin(), referenced.begin(), referenced.end());
      throw InputError("{}: '{}' is not a section, and the config does not use ${{{}}}\n{}",
                       value.origin.text(), key, key, suggest(key, meant));
    }
  }
}

void refuse_spent_variable(const Node& root, const std::string& name, const Origin& origin) {
  const Node* value = root.child(name);
  std::vector<std::string> uses;
  for (const auto& [key, section] : std::get<Node::Map>(root.value)) {
    if (value && !value->is_null() && is_section(key)) find_uses(section, key, *value, uses);
  }
  throw InputError(
      "{}: '{}' is a Python variable that the config has already used, so this would change "
      "nothing\nSet the keys that were given its value{}{}.",
      origin.text(), name, uses.empty() ? "" : ", which seem to be: ", abridged(uses));
}

}  // namespace keel
