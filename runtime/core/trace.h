#pragma once

#include <ATen/record_function.h>

namespace keel {

/// Names a stretch of this thread's work in a profile. Without a profiler it costs one check.
class TraceSpan {
 public:
  /// The spans that the profiler's verdict counts as waiting, not as computing.
  static constexpr const char* kData = "waiting for data";
  static constexpr const char* kCommunication = "waiting for other ranks";

  explicit TraceSpan(const char* name) {
    if (record_.isActive()) record_.before(name);
  }

 private:
  at::RecordFunction record_{at::RecordScope::USER_SCOPE};
};

}  // namespace keel
