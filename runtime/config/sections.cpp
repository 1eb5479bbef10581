#include "runtime/config/sections.h"

#include <algorithm>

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

}  // namespace keel
