#pragma once

#include <string>
#include <vector>

#include <ATen/core/Tensor.h>

#include "runtime/core/json.h"

namespace keel {

/// A process's place in its job.
struct Placement {
  int rank = 0;
  int size = 1;
  /// The same among the processes on its machine.
  int local_rank = 0;
  int local_size = 1;
};

/// The processes of one job. This base is a job of one, whose collectives do nothing.
///
/// Every rank must make the same calls in the same order. They throw PeerError if one is lost.
class ProcessGroup {
 public:
  explicit ProcessGroup(const Placement& placement = {}) : placement_(placement) {}
  virtual ~ProcessGroup() = default;

  const Placement& placement() const { return placement_; }
  int rank() const { return placement_.rank; }
  int size() const { return placement_.size; }
  /// The leader writes the log, the metrics and the checkpoints.
  bool is_leader() const { return rank() == 0; }

  /// Replaces a contiguous tensor by its sum over the ranks.
  virtual void sum(const at::Tensor& /*tensor*/) {}
  /// Every rank's value, in rank order.
  virtual std::vector<Json> gather(const Json& value) { return {value}; }
  /// The leader's value.
  Json broadcast(const Json& value) { return gather(is_leader() ? value : Json()).front(); }

 private:
  Placement placement_;
};

}  // namespace keel
