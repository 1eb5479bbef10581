#pragma once

#include <functional>
#include <string>
#include <vector>

#include <ATen/core/Tensor.h>

#include "runtime/core/json.h"

namespace keel {

/// A process's place in its job.
struct Placement {
  int rank = 0;
  int size = 1;
  /// The rank among the processes on this machine. It chooses the GPU.
  int local_rank = 0;
  /// How many of the job's processes, this one included, may run on its CPUs.
  int cpu_sharers = 1;
};

/// The processes of one job. This base class is a single-process job, whose collectives do nothing.
///
/// Every rank must make the same calls in the same order. If a rank is lost the calls throw
/// PeerError, and if a rank fails they throw its Error.
class ProcessGroup {
 public:
  /// Completes a collective. On a GPU it makes the current stream wait, and not the host.
  using Pending = std::function<void()>;

  explicit ProcessGroup(const Placement& placement = {}) : placement_(placement) {}
  virtual ~ProcessGroup() = default;

  const Placement& placement() const { return placement_; }
  int rank() const { return placement_.rank; }
  int size() const { return placement_.size; }
  /// The leader writes the log, the metrics and the checkpoints.
  bool is_leader() const { return rank() == 0; }

  /// Prepares to all-reduce tensors on `device`, besides those on the host.
  virtual void attach(c10::Device /*device*/) {}

  /// Starts an all-reduce that replaces a contiguous tensor by its sum over the ranks.
  virtual Pending start_sum(const at::Tensor& /*tensor*/) {
    return [] {};
  }
  void sum(const at::Tensor& tensor) { start_sum(tensor)(); }

  /// Every rank's value, in rank order.
  virtual std::vector<Json> gather(const Json& value) { return {value}; }

  /// Gives every rank the bytes that `source` has.
  virtual void broadcast(std::string& /*bytes*/, int /*source*/) {}

  /// Throws if the job has failed. All-reduces on a GPU may then have been abandoned half done, but
  /// if one is complete, so are all before it.
  virtual void check() const {}

 private:
  Placement placement_;
};

}  // namespace keel
