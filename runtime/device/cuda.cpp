#include "runtime/device/cuda.h"

#include <algorithm>
#include <map>

#include <cuda_runtime_api.h>

#include <ATen/cuda/CUDAContextLight.h>
#include <ATen/cuda/CUDAGraph.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>
#include <spdlog/fmt/fmt.h>
#include <torch/csrc/cuda/nccl.h>

namespace keel {
namespace {

std::string cudnn_version() {
  const at::CUDAHooksInterface& hooks = at::detail::getCUDAHooks();
  if (!hooks.hasCuDNN()) return "none";
  const long version = hooks.versionRuntimeCuDNN();
  return fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

std::string nccl_version() {
  const std::uint64_t version = torch::cuda::nccl::version();
  return fmt::format("{}.{}.{}", version >> 32U, version >> 16U & 0xffffU, version & 0xffffU);
}

}  // namespace

// LibTorch's own count turns every error into "no devices", so this asks the runtime.
CudaSurvey survey_cuda() {
  CudaSurvey survey{
      .built = true, .runtime = CUDART_VERSION, .cudnn = cudnn_version(), .nccl = nccl_version()};
  int count = 0;
  cudaError_t status = cudaGetDeviceCount(&count);
  cudaDriverGetVersion(&survey.driver);
  for (int i = 0; i < count && status == cudaSuccess; ++i) {
    cudaDeviceProp device{};
    status = cudaGetDeviceProperties(&device, i);
    survey.gpus.push_back({device.name, 10 * device.major + device.minor, device.totalGlobalMem});
  }
  if (status == cudaSuccess) return survey;
  cudaGetLastError();  // Clears the error, or the next call would report it again.
  survey.gpus.clear();
  // The runtime calls a driver that is absent "insufficient", like one that is too old.
  const bool no_driver = status == cudaErrorInsufficientDriver && survey.driver == 0;
  if (status != cudaErrorNoDevice && !no_driver) {
    survey.error =
        fmt::format("CUDA error {}: {}", static_cast<int>(status), cudaGetErrorString(status));
  }
  return survey;
}

void limit_cuda_memory(int device, std::uintmax_t bytes) {
  const auto index = static_cast<c10::DeviceIndex>(device);
  const auto whole = static_cast<double>(at::cuda::getDeviceProperties(index)->totalGlobalMem);
  c10::cuda::CUDACachingAllocator::setMemoryFraction(
      std::min(static_cast<double>(bytes) / whole, 1.0), index);
}

Graph record_cuda_graph(c10::Device device, c10::MempoolId_t& pool,
                        const std::function<void()>& work) {
  const auto graph = std::make_shared<at::cuda::CUDAGraph>();
  c10::cuda::getCurrentCUDAStream(device.index()).synchronize();
  // The pool can neither use the blocks that are cached nor free them while it is captured into.
  c10::cuda::CUDACachingAllocator::emptyCache();
  // The default stream cannot be captured, and a pool's blocks serve only the stream that took
  // them.
  thread_local std::map<c10::DeviceIndex, c10::cuda::CUDAStream> streams;
  const c10::cuda::CUDAStreamGuard own_stream(
      streams.try_emplace(device.index(), c10::cuda::getStreamFromPool(true, device.index()))
          .first->second);
  // In any stricter mode, the loader's threads and the model's uploads could not take page-locked
  // memory meanwhile.
  graph->capture_begin(pool, cudaStreamCaptureModeRelaxed);
  try {
    work();
  } catch (...) {
    graph->capture_end();
    throw;
  }
  graph->capture_end();
  pool = graph->pool();
  return [graph] { graph->replay(); };
}

}  // namespace keel
