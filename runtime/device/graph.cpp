#include "runtime/device/graph.h"

#include <array>

#include "runtime/device/cuda.h"

namespace keel {

GraphRecorder& graph_recorder(c10::DeviceType type) {
  static auto recorders = [] {
    std::array<GraphRecorder, c10::COMPILE_TIME_MAX_DEVICE_TYPES> all{};
    all[static_cast<std::size_t>(c10::kCUDA)] = record_cuda_graph;
    return all;
  }();
  return recorders.at(static_cast<std::size_t>(type));
}

}  // namespace keel
