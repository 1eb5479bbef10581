// The kernels in this folder are written once, as functions of one element, and run on the CPU or
// on a GPU. A build with CUDA compiles them with nvcc, so they take pointers and include little.
#pragma once

#include <cstdint>
#include <type_traits>

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>
#include <c10/util/FunctionRef.h>

#ifdef __CUDACC__
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>
#endif

namespace keel::kernels {

/// Wraps at::parallel_for, so that nvcc need not compile its header.
void for_ranges(std::int64_t count, std::int64_t grain,
                c10::function_ref<void(std::int64_t, std::int64_t)> run);

/// The type in which to compute on values of type T.
template <class T>
using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;

/// Calls `run` with a zero of the C++ floating-point type that `dtype` names.
template <class Run>
void with_type(c10::ScalarType dtype, const Run& run) {
  if (dtype == c10::kDouble) return run(double{});
  if (dtype == c10::kBFloat16) return run(c10::BFloat16{});
  if (dtype == c10::kHalf) return run(c10::Half{});
  TORCH_CHECK(dtype == c10::kFloat, "a kernel for floating-point numbers got ", dtype);
  return run(float{});
}

#ifdef __CUDACC__
inline constexpr int kThreadsPerBlock = 128;

template <class Kernel>
__global__ void run_elements(std::int64_t count, const __grid_constant__ Kernel kernel) {
  const std::int64_t element = std::int64_t{blockIdx.x} * kThreadsPerBlock + threadIdx.x;
  if (element < count) kernel(element);
}
#endif

/// Calls `kernel(i)` for each i below `count`, in any order. A CPU thread takes at least `grain`.
template <class Kernel>
void launch([[maybe_unused]] c10::Device device, std::int64_t count, std::int64_t grain,
            const Kernel& kernel) {
  if (count == 0) return;
#ifdef __CUDACC__
  if (device.is_cuda()) {
    const auto blocks = static_cast<unsigned>((count - 1) / kThreadsPerBlock + 1);
    const cudaStream_t stream = c10::cuda::getCurrentCUDAStream(device.index());
    run_elements<<<blocks, kThreadsPerBlock, 0, stream>>>(count, kernel);
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return;
  }
#endif
  for_ranges(count, grain, [&](std::int64_t begin, std::int64_t end) {
    const Kernel own = kernel;  // A copy that no store can alias stays in registers.
    for (std::int64_t element = begin; element < end; ++element) own(element);
  });
}

}  // namespace keel::kernels
