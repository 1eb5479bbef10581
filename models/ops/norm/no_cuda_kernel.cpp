// Takes the place of batch_norm_kernel.cu in a build without CUDA.

#include "models/ops/norm/batch_norm_kernel.h"

namespace keel::kernels {
namespace {

[[noreturn]] void refuse() { TORCH_CHECK(false, "this build has no CUDA"); }

}  // namespace

void batch_moments(const BatchNorm& /*task*/, float* /*moments*/) { refuse(); }
void normalize(const BatchNorm& /*task*/, const void* /*residual*/, void* /*y*/) { refuse(); }
void batch_norm_backward(const BatchNorm& /*task*/, const BatchNormGradients& /*gradients*/) {
  refuse();
}

}  // namespace keel::kernels
