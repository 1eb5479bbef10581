// Takes the place of cuda.cpp in a build without CUDA.

#include "runtime/device/cuda.h"

namespace keel {

CudaSurvey survey_cuda() { return {}; }
void limit_cuda_memory(int /*device*/, std::uintmax_t /*bytes*/) {}
Graph record_cuda_graph(c10::Device /*device*/, c10::MempoolId_t& /*pool*/,
                        const std::function<void()>& /*work*/) {
  return {};
}

}  // namespace keel
