#pragma once

#include "runtime/config/registry.h"

namespace keel::video {

/// Of the predictions for N videos: [N, classes].
inline constexpr const char* kScores = "pred_score";

void register_datasets(Registry& registry);
void register_csn(Registry& registry);
void register_recognizer(Registry& registry);
void register_metric(Registry& registry);

}  // namespace keel::video
