#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "runtime/optim/parameters.h"

namespace keel {

/// Runs backward passes, and adds their results to the flat gradient.
///
/// Autograd would launch one addition for each parameter. On an accelerator the new gradients are
/// therefore held back, and added many at a time.
class GradientAccumulator {
 public:
  explicit GradientAccumulator(const Parameters& parameters);
  GradientAccumulator(const GradientAccumulator&) = delete;
  GradientAccumulator& operator=(const GradientAccumulator&) = delete;
  ~GradientAccumulator();

  /// Adds the gradient of `factor` times `loss`.
  void backward(const at::Tensor& loss, const at::Tensor& factor);
  /// Adds the gradients that are held back.
  void flush();

  /// Called during backward, with a parameter's place in the list, once its gradient is computed.
  std::function<void(std::size_t)> on_gradient;

 private:
  class Arrival;
  void receive(std::size_t parameter);
  void restore_views();

  const Parameters& parameters_;
  bool holds_back_;
  /// Each parameter's part of the flat gradient.
  std::vector<at::Tensor> views_;
  std::vector<at::Tensor> held_;
  std::vector<at::Tensor> targets_;
  std::size_t held_bytes_ = 0;
};

/// Equal for two losses if autograd will visit the same operators and parameters in the same order,
/// even in different processes.
std::uint64_t backward_signature(const at::Tensor& loss);

}  // namespace keel
