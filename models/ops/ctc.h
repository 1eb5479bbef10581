// Connectionist temporal classification, for any task that reads a sequence of symbols off frames.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <ATen/core/Tensor.h>

namespace keel {

/// Each sequence's negative log-likelihood, in float32 or wider, from [N, T, C] logits. `labels` is
/// [N, L] and padded with -1, and `lengths` counts each sequence's frames.
///
/// A label that cannot fit its frames has no loss and no gradient. Unlike ATen's, this never waits
/// for the device, and its gradient repeats bit for bit on a GPU.
at::Tensor ctc_loss(const at::Tensor& logits, const at::Tensor& labels, const at::Tensor& lengths,
                    std::int64_t blank);

/// The fewest frames that can spell a label: a blank must part two equal symbols.
std::int64_t ctc_frames_needed(std::span<const std::int64_t> label);

/// The label that a path of symbols spells.
std::vector<std::int64_t> ctc_collapse(std::span<const std::int64_t> path, std::int64_t blank);

}  // namespace keel
