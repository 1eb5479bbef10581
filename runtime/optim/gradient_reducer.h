#pragma once

#include <vector>

#include "runtime/config/options.h"
#include "runtime/dist/process_group.h"
#include "runtime/optim/gradient_accumulator.h"

namespace keel {

struct ReductionSettings {
  /// Reads a `runtime` section.
  explicit ReductionSettings(const Options& runtime);

  double bucket_mebibytes;
  /// Sends gradients as bf16.
  bool compress;
};

/// All-reduces the gradients, in buckets that start while backward is still running.
///
/// A bucket is a fixed range of the flat gradient, and buckets start in a fixed order, from the
/// model's last parameter to its first. So the order of the sums never changes, and a parameter
/// that one rank did not use only delays its bucket until `finish`.
class GradientReducer {
 public:
  GradientReducer(const Parameters& parameters, GradientAccumulator& accumulator,
                  ProcessGroup& group, const ReductionSettings& settings);
  GradientReducer(const GradientReducer&) = delete;
  GradientReducer& operator=(const GradientReducer&) = delete;
  ~GradientReducer() { accumulator_.on_gradient = {}; }

  /// Says that the next backward pass is this rank's last of the step.
  void overlap_next_backward() { overlapping_ = true; }

  /// Starts the buckets that are left, and completes them all. Every rank calls it every step.
  void finish();

 private:
  struct Bucket {
    at::Tensor gradients{};
    std::size_t members = 0;
    std::size_t ready = 0;
    at::Tensor sent{};
    ProcessGroup::Pending sum{};
  };

  void mark_ready(std::size_t bucket);
  void start_next();

  GradientAccumulator& accumulator_;
  ProcessGroup& group_;
  bool compress_;
  std::vector<Bucket> buckets_;
  std::size_t started_ = 0;
  bool overlapping_ = false;
};

}  // namespace keel
