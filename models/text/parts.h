#pragma once

#include "runtime/config/registry.h"

namespace keel::text {

void register_json_datasets(Registry& registry);
void register_folder_datasets(Registry& registry);
void register_word_datasets(Registry& registry);
void register_generated_datasets(Registry& registry);
void register_condition(Registry& registry);
void register_transforms(Registry& registry);

}  // namespace keel::text
