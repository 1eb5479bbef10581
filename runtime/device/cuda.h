#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/device/graph.h"

namespace keel {

struct Gpu {
  std::string name;
  /// 90 for compute capability 9.0.
  int capability;
  std::uintmax_t memory;
};

/// What the CUDA libraries say about this machine. Versions are as CUDA counts them: 13000 is 13.0.
struct CudaSurvey {
  /// Whether this build has CUDA. If not, the rest is empty.
  bool built = false;
  /// The newest CUDA that the driver supports, or 0 if there is no driver.
  int driver = 0;
  int runtime = 0;
  std::string cudnn{};
  std::string nccl{};
  /// Why the devices could not be listed, in CUDA's words. Having none is no error.
  std::string error{};
  std::vector<Gpu> gpus{};
};

/// Creates no context on any GPU.
CudaSurvey survey_cuda();

/// Keeps LibTorch's allocator for that GPU within `bytes`, from now on.
void limit_cuda_memory(int device, std::uintmax_t bytes);

/// The `GraphRecorder` for CUDA.
Graph record_cuda_graph(c10::Device device, c10::MempoolId_t& pool,
                        const std::function<void()>& work);

}  // namespace keel
