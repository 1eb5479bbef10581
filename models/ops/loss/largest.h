#pragma once

#include <ATen/core/Tensor.h>

namespace keel {

/// Marks the `count` largest of `values` with 1 and the rest with 0, where `count` is one int64 on
/// their device, so the host never waits. Values that tie for the last places share them equally.
at::Tensor mark_largest(const at::Tensor& values, const at::Tensor& count);

}  // namespace keel
