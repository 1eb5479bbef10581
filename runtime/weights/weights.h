#pragma once

#include "runtime/core/files.h"
#include "runtime/core/log.h"
#include "runtime/core/tensors.h"
#include "runtime/weights/pth.h"
#include "runtime/weights/source.h"

namespace keel {

struct WeightUse {
  Match match;
  Log& log;
  WeightFitting fitting{};
};

/// Reads the source. Its errors start with `source.where`.
Weights read_source(const WeightSource& source, Log& log);

/// Copies in the weights whose names and shapes match `target`'s, and logs what did and did not.
/// Too poor a match is an InputError that suggests the prefix that would do better. Returns the
/// tensors that it has filled, and those that nothing reads.
std::vector<at::Tensor> load_weights(const TensorMap& target, const Weights& file,
                                     const WeightSource& source, const WeightUse& use);

}  // namespace keel
