#include "runtime/config/sections.h"

#include <algorithm>

namespace keel {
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

bool is_section(std::string_view key) { return std::ranges::count(section_names(), key) > 0; }

bool is_under(std::string_view path, std::string_view parent) {
  return path.starts_with(parent) && (path.size() == parent.size() || path[parent.size()] == '.');
}

}  // namespace keel
