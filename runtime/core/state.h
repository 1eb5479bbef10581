#pragma once

#include "runtime/core/json.h"
#include "runtime/core/tensors.h"

namespace keel {

/// What one part of a run keeps in a checkpoint, under its own name.
struct State {
  Json values = Json::object();
  /// May alias live tensors: the checkpoint copies them.
  TensorMap tensors{};
  int version = 1;
};

/// Copies `saved` into `live`, in place. Throws InputError unless each live tensor has a saved one
/// of the same name and shape.
void restore_tensors(const TensorMap& live, const TensorMap& saved);

}  // namespace keel
