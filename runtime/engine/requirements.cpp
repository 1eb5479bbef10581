#include "runtime/engine/requirements.h"

#include "runtime/config/missing_components.h"
#include "runtime/data/dataset.h"
#include "runtime/engine/hook_list.h"
#include "runtime/engine/metric.h"
#include "runtime/optim/optimizer.h"
#include "runtime/optim/scheduler.h"

namespace keel {
namespace {

void add_evaluation(std::vector<Slot>& slots, const std::string& name) {
  slots.push_back({name + "_dataloader.dataset", Dataset::kKind});
  slots.push_back({name + "_evaluator", Metric::kKind});
}

void add_hooks(std::vector<Slot>& slots, const Options& config) {
  for (const std::string& key : config.section("default_hooks").keys()) {
    if (!HookList::ignores(key)) slots.push_back({"default_hooks." + key, Hook::kKind});
  }
  slots.push_back({"custom_hooks", Hook::kKind});
}

}  // namespace

bool has_validation(const Options& config) {
  return config.has("val_dataloader") && !config.is_set_to_null("val_cfg");
}

void require_training_components(const Node& config, const Registry& registry) {
  const Options options(config);
  std::vector<Slot> slots{{"model", Model::kKind},
                          {"train_dataloader.dataset", Dataset::kKind},
                          {"optim_wrapper.optimizer", Optimizer::kKind},
                          {"param_scheduler", Scheduler::kKind}};
  if (has_validation(options)) add_evaluation(slots, "val");
  add_hooks(slots, options);
  require_components(config, slots, registry);
}

void require_testing_components(const Node& config, const std::string& name,
                                const Registry& registry) {
  std::vector<Slot> slots{{"model", Model::kKind}};
  add_evaluation(slots, name);
  add_hooks(slots, Options(config));
  require_components(config, slots, registry);
}

}  // namespace keel
