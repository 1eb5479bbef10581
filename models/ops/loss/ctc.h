// Graves et al., 2006, "Connectionist Temporal Classification: Labelling Unsegmented Sequence Data
// with Recurrent Neural Networks". The loss matches PyTorch's CTCLoss with `zero_infinity`. It
// serves any task that reads a sequence of symbols off frames.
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

/// Stacks the labels as [N, L] int64, padded with -1.
at::Tensor pad_labels(const std::vector<at::Tensor>& labels);

/// The fewest frames that can spell a label: a blank must part two equal symbols.
std::int64_t ctc_frames_needed(std::span<const std::int64_t> label);

/// The likeliest label for [T, C] log-probabilities on the host, summed over its paths, as found by
/// a beam search that keeps `beam` prefixes.
std::vector<std::int64_t> ctc_beam_search(const at::Tensor& log_probabilities, std::int64_t blank,
                                          std::int64_t beam);

}  // namespace keel
