#pragma once

#include <cstdint>

#include "models/tasks/text_recognition/networks/ctc_rules.h"
#include "runtime/model/model.h"

namespace keel::text_recognition {

/// The number of frames that show a sample's image, and not padding, in a batch of that width.
std::int64_t valid_frames(const Sample& sample, std::int64_t batch_width);
/// The number of frames that a training sample's label must fit in.
std::int64_t frames_for_label(const Sample& sample, const CtcModuleLoss& loss);

/// Throws InputError for a training label that the dictionary cannot spell. Counts and names, in a
/// warning, those that are too long for their images.
void check_labels(const Dataset& dataset, const CtcModuleLoss& loss, const DataCheck& check);

}  // namespace keel::text_recognition
