#include "runtime/runtime.h"

#include "runtime/data/samplers.h"
#include "runtime/data/wrappers.h"
#include "runtime/engine/metrics_by_dataset.h"
#include "runtime/hooks/hooks.h"
#include "runtime/optim/optimizer.h"
#include "runtime/optim/parameter_groups.h"
#include "runtime/optim/scheduler.h"

namespace keel {

void register_runtime(Registry& registry) {
  register_dataset_wrappers(registry);
  register_metrics_by_dataset(registry);
  register_data_samplers(registry);
  register_optimizers(registry);
  register_parameter_rules(registry);
  register_curves(registry);
  register_plateau(registry);
  register_policy_scheduler(registry);
  register_logger_hook(registry);
  register_checkpoint_hook(registry);
  register_report_hook(registry);
  register_mlflow_hook(registry);
  register_profiler_hook(registry);
  register_ema_hook(registry);
  register_weight_averages(registry);
  register_pipeline_switch_hook(registry);
  register_early_stopping_hook(registry);
}

}  // namespace keel
