// Keel's own attention on the CPU. It computes in float32, and stores no scores.
#pragma once

#include "models/ops/attention/attention.h"

namespace keel {

/// In memory, the result has the heads of each token side by side.
at::Tensor attention_on_cpu(const AttentionArguments& arguments);

/// For the arguments that `split_heads` makes of `projections`. It writes their gradient in one
/// piece, which saves a copy.
at::Tensor self_attention_on_cpu(const at::Tensor& projections, std::int64_t heads,
                                 const at::Tensor& bias);

}  // namespace keel
