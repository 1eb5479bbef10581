#pragma once

#include "runtime/config/registry.h"
#include "runtime/model/task.h"

namespace keel::detection {

std::unique_ptr<Task> make_task(const DataInfo& data, std::int64_t class_count);

void register_datasets(Registry& registry);
void register_transforms(Registry& registry);
void register_metrics(Registry& registry);
void register_networks(Registry& registry);

}  // namespace keel::detection
