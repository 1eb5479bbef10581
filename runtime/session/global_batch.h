#pragma once

#include <cstdint>
#include <optional>

#include "runtime/config/options.h"
#include "runtime/core/log.h"
#include "runtime/data/batch_plan.h"

namespace keel {

/// `optim_wrapper.accumulative_counts`.
std::int64_t read_accumulation(const Options& config);

/// The global batch: `fixed_total` samples if that is given, and otherwise one micro-batch for each
/// rank and accumulated iteration.
BatchShape shape_global_batch(const Options& config, std::int64_t micro_batch_size, int ranks,
                              std::optional<std::int64_t> fixed_total, Log& log);

/// The factor that `auto_scale_lr` puts on the learning rate. If it is not enabled, the factor is
/// 1, with a warning if the batch size is far from the one that the rate was chosen for.
double auto_scale_lr(const Options& config, const BatchShape& batch, Log& log);

}  // namespace keel
