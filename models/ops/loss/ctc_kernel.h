#pragma once

#include <cstdint>

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>

namespace keel::kernels {

/// Connectionist temporal classification's loss and its gradient, by the forward-backward
/// algorithm.
struct Ctc {
  /// Float32 or float64.
  c10::ScalarType dtype;
  std::int64_t count;
  std::int64_t frames;
  std::int64_t classes;
  std::int64_t longest_label;
  std::int64_t blank;
  /// [count, frames, classes].
  const void* log_probabilities;
  /// [count, longest_label]. A label ends at the first entry that is no class.
  const std::int64_t* labels;
  /// [count]: how many frames each sequence has.
  const std::int64_t* lengths;
  /// Scratch space of [count, frames + 1, 2 * longest_label + 1].
  void* paths;
  /// [count].
  void* losses;
  /// Shaped like `log_probabilities`, and zeroed beforehand.
  void* gradients;
};

void ctc(c10::Device device, const Ctc& task);

}  // namespace keel::kernels
