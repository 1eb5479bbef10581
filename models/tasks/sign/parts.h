#pragma once

#include "runtime/config/registry.h"
#include "runtime/model/task.h"

namespace keel::sign {

/// CTC's blank is the first entry of every vocabulary.
inline constexpr std::int64_t kBlank = 0;
/// The frames that the network turns into one step of its output.
inline constexpr std::int64_t kFramesPerStep = 4;

/// Fields of the predictions for N videos. kSteps holds each video's number of steps, [N]. Each
/// head's name holds its [N, steps, glosses] log-probabilities, and kEnsemble the log of the mean
/// probability.
inline constexpr const char* kSteps = "steps";
inline constexpr const char* kEnsemble = "ensemble";

std::unique_ptr<Task> make_task(const DataInfo& data, bool needs_keypoints);

void register_datasets(Registry& registry);
void register_network(Registry& registry);
void register_metric(Registry& registry);

}  // namespace keel::sign
