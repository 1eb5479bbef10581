#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include <ATen/core/Tensor.h>
#include <c10/core/Allocator.h>
#include <c10/util/ThreadLocalDebugInfo.h>

#include "runtime/core/random.h"

namespace keel {

/// Queues recorded kernels again, on the same memory, in one launch.
using Graph = std::function<void()>;

/// Records the kernels that `work` queues on the device, and may or may not run them. `work` must
/// not wait for the device, and what it decides or uploads on the host is the same in every replay.
///
/// Graphs with the same `pool`, which the first graph sets, work in the same memory. So a replay's
/// results last only until any of them is replayed again.
using GraphRecorder = Graph (*)(c10::Device device, c10::MempoolId_t& pool,
                                const std::function<void()>& work);

/// The recorder for a kind of device, or null. Only CUDA has one, unless a backend sets its own.
GraphRecorder& graph_recorder(c10::DeviceType type);

/// The tensors that a pass reads besides its batch and the model. A graph of the pass reads them
/// again at each replay.
class GraphSources : public c10::DebugInfoBase {
 public:
  /// While the result lives, passes report to `sources`. LibTorch hands it on to backward's
  /// threads.
  static c10::DebugInfoGuard collect(std::shared_ptr<GraphSources> sources);

  /// Keeps alive a tensor that a pass takes from a cache or from the host, and that might otherwise
  /// be freed.
  static void keep(const at::Tensor& tensor);

  /// A key's bits [1] on `device`, for a kernel to draw from. A replay can be given other bits.
  static at::Tensor key_on(c10::Device device, RandomKey key);
  static std::int64_t bits_of(RandomKey key) { return static_cast<std::int64_t>(key.bits_); }

  std::vector<at::Tensor> kept;
  /// The tensors that `key_on` has returned, and returns again for the same key.
  std::map<RandomKey, at::Tensor> keys;
};

}  // namespace keel
