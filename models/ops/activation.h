#pragma once

#include <ATen/core/Tensor.h>

#include "models/ops/activation_kind.h"

namespace keel {

/// Applies the activation. It may overwrite `values`, so the caller must not need them afterwards.
at::Tensor activate(const at::Tensor& values, Activation activation);

}  // namespace keel
