#pragma once

#include "runtime/config/registry.h"
#include "runtime/model/task.h"

namespace keel::classification {

/// Field names: the class in samples and batches, and the [N, classes] probabilities in
/// predictions.
inline constexpr const char* kLabel = "gt_label";
inline constexpr const char* kScores = "pred_score";

std::unique_ptr<Task> make_task(const DataInfo& data);

void register_file_datasets(Registry& registry);
void register_idx_datasets(Registry& registry);
void register_cifar_datasets(Registry& registry);
void register_generated_dataset(Registry& registry);
void register_transforms(Registry& registry);
void register_losses(Registry& registry);
void register_heads(Registry& registry);
void register_classifier(Registry& registry);
void register_accuracy(Registry& registry);

}  // namespace keel::classification
