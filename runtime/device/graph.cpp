#include "runtime/device/graph.h"

#include <array>

#include <ATen/ATen.h>

#include "runtime/device/cuda.h"
#include "runtime/device/transfer.h"

namespace keel {
namespace {

constexpr auto kSourcesSlot = c10::DebugInfoKind::PRODUCER_INFO;

GraphSources* collecting_sources() {
  return dynamic_cast<GraphSources*>(c10::ThreadLocalDebugInfo::get(kSourcesSlot));
}

}  // namespace

c10::DebugInfoGuard GraphSources::collect(std::shared_ptr<GraphSources> sources) {
  return {kSourcesSlot, std::move(sources)};
}

void GraphSources::keep(const at::Tensor& tensor) {
  if (GraphSources* sources = collecting_sources()) sources->kept.push_back(tensor);
}

at::Tensor GraphSources::key_on(c10::Device device, RandomKey key) {
  GraphSources* sources = collecting_sources();
  if (sources && sources->keys.contains(key)) return sources->keys.at(key);
  at::Tensor bits = upload(at::tensor(bits_of(key)), device);
  if (sources) sources->keys[key] = bits;
  return bits;
}

GraphRecorder& graph_recorder(c10::DeviceType type) {
  static auto recorders = [] {
    std::array<GraphRecorder, c10::COMPILE_TIME_MAX_DEVICE_TYPES> all{};
    all[static_cast<std::size_t>(c10::kCUDA)] = record_cuda_graph;
    return all;
  }();
  return recorders.at(static_cast<std::size_t>(type));
}

}  // namespace keel
