#pragma once

#include "runtime/core/tensors.h"

namespace keel {

/// Gives today's names to the tensors that a toolbox of MMCV 1.x's time named otherwise. Each name
/// is judged alone, so any part of a model's tensors will do, and so will an optimizer's state.
TensorMap with_current_names(TensorMap tensors);

}  // namespace keel
