#pragma once

#include "runtime/config/registry.h"
#include "runtime/model/task.h"

namespace keel::video {

/// The predicted scores for N videos: [N, classes].
inline constexpr const char* kScores = "pred_score";

std::unique_ptr<Task> make_task(const DataInfo& data);

void register_datasets(Registry& registry);
void register_csn(Registry& registry);
void register_slowfast(Registry& registry);
void register_recognizer(Registry& registry);
void register_metric(Registry& registry);

}  // namespace keel::video
