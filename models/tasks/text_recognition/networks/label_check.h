#pragma once

#include <cstdint>
#include <functional>

#include "models/tasks/text_recognition/networks/ctc_rules.h"
#include "runtime/model/model.h"

namespace keel::text_recognition {

/// The number of frames that a training sample's label must fit in.
using FrameCounter = std::function<std::int64_t(const Sample&)>;

/// These throw InputError for a training label that the dictionary cannot spell. They count and
/// name, in a warning, those that are too long: for their frames, or for a decoder that writes at
/// most `longest` characters. `advice` says how to get more frames.
void check_ctc_labels(const Dataset& dataset, const CtcModuleLoss& loss,
                      const FrameCounter& count_frames, std::string_view advice,
                      const DataCheck& check);
void check_label_lengths(const Dataset& dataset, const Spelling& spelling, std::int64_t longest,
                         const DataCheck& check);

}  // namespace keel::text_recognition
