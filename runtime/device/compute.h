#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>

#include "runtime/config/options.h"
#include "runtime/core/log.h"

namespace keel {

/// Where and how a model computes.
struct Compute {
  c10::Device device = c10::kCPU;
  /// The type of activations. Weights are float32 unless this is float64.
  c10::ScalarType dtype = c10::kFloat;
  /// Channels-last and Keel's own kernels, in place of plain ATen.
  bool tuned = true;

  c10::ScalarType weight_dtype() const { return dtype == c10::kDouble ? dtype : c10::kFloat; }
  bool mixed() const { return dtype != weight_dtype(); }
  /// A description such as "cpu, bf16, tuned path".
  std::string text() const;
};

/// Settles a config's `runtime.device`, `runtime.precision` and `runtime.tuned`, and the AMP of its
/// `optim_wrapper`, for this machine. Throws ResourceError for a device that is not there.
Compute choose_compute(const Options& config, int local_rank, Log& log);

/// Settles only the device, from the `runtime` section. A backend that the host program has
/// registered with LibTorch may be named too.
c10::Device choose_device(const Options& runtime, int local_rank, Log& log);

/// bf16 where the device has it; otherwise fp16 on a GPU and float32 on a CPU.
c10::ScalarType fastest_precision(c10::Device device);

/// Turns on ATen's autocast on this thread while it lives, if the precision is mixed.
class AutocastScope {
 public:
  explicit AutocastScope(const Compute& compute);
  AutocastScope(const AutocastScope&) = delete;
  AutocastScope& operator=(const AutocastScope&) = delete;
  ~AutocastScope();

 private:
  c10::DeviceType device_;
  bool was_enabled_;
  c10::ScalarType previous_dtype_;
};

}  // namespace keel
