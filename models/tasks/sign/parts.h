#pragma once

#include "runtime/config/registry.h"
#include "runtime/model/task.h"

namespace keel::sign {

/// CTC's blank is the first entry of every vocabulary.
inline constexpr std::int64_t kBlank = 0;
/// The frames that the network turns into one step of its output.
inline constexpr std::int64_t kFramesPerStep = 4;

/// Of the predictions for N videos: [N] steps, and [N, steps, glosses] log-probabilities. These are
/// under the name of each head, and their mean is under kEnsemble.
inline constexpr const char* kSteps = "steps";
inline constexpr const char* kEnsemble = "ensemble";

std::unique_ptr<Task> make_task(const DataInfo& data, bool needs_keypoints);

void register_datasets(Registry& registry);
void register_network(Registry& registry);
void register_metric(Registry& registry);

}  // namespace keel::sign
