#pragma once

#include "runtime/config/registry.h"

namespace keel {

void register_logger_hook(Registry& registry);
void register_checkpoint_hook(Registry& registry);
void register_report_hook(Registry& registry);
void register_mlflow_hook(Registry& registry);
void register_profiler_hook(Registry& registry);
void register_ema_hook(Registry& registry);
void register_weight_averages(Registry& registry);
void register_pipeline_switch_hook(Registry& registry);
void register_early_stopping_hook(Registry& registry);

}  // namespace keel
