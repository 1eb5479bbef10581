#pragma once

#include "runtime/config/registry.h"
#include "runtime/model/task.h"

namespace keel::text_recognition {

/// Of a sample that PadToWidth has padded: one float64, the share of its width that is image.
inline constexpr const char* kValidRatio = "valid_ratio";
/// Of the predictions for N images: [N, L] int64 code points, padded with -1.
inline constexpr const char* kFoundText = "text";

/// From one image's row of those.
std::string found_text(const Fields& prediction);

std::unique_ptr<Task> make_task(const DataInfo& data);

void register_transforms(Registry& registry);
void register_metrics(Registry& registry);
void register_crnn(Registry& registry);

}  // namespace keel::text_recognition
