#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/data/loader.h"
#include "runtime/session/host.h"

namespace keel {

/// All that the ranks' hosts tell each other in a step.
struct StepAgreement {
  /// The highest stop signal that any rank has received, or 0.
  int stop_signal = 0;
  /// The bad samples that the ranks' data loaders have replaced.
  std::vector<BadSample> bad_samples;
  /// The message of the first rank that ran out of memory. Empty if none did.
  std::string shortage;
  /// Whether all ranks gave the same `backward_signature`.
  bool is_backward_alike = true;
};

/// One gather. It also brings the kernels that failed their trials on any rank into the log.
StepAgreement agree_on_step(const Host& host, std::span<const Batch> batches,
                            const std::string& shortage = {}, std::uint64_t backward_signature = 0);

}  // namespace keel
