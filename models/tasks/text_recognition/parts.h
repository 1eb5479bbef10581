#pragma once

#include "runtime/config/registry.h"
#include "runtime/model/task.h"

namespace keel::text_recognition {

/// One float64, set by PadToWidth: the share of the sample's width that is image and not padding.
inline constexpr const char* kValidRatio = "valid_ratio";
/// The predicted texts for N images: [N, L] int64 code points, padded with -1.
inline constexpr const char* kFoundText = "text";

/// The text in one image's prediction.
std::string found_text(const Fields& prediction);

std::unique_ptr<Task> make_task(const DataInfo& data);

void register_transforms(Registry& registry);
void register_metrics(Registry& registry);
void register_warps(Registry& registry);
void register_rectifier(Registry& registry);
void register_svtr_encoder(Registry& registry);
void register_satrn_encoder(Registry& registry);
void register_ctc_recognizers(Registry& registry);
void register_attention_recognizer(Registry& registry);

}  // namespace keel::text_recognition
