// Takes the place of the files named *_onednn.cpp in a build without oneDNN.

#include "models/ops/conv/conv_plan.h"
#include "models/ops/conv/convolution.h"

namespace keel {
namespace {

[[noreturn]] void refuse() { throw InternalError("internal error: this build has no oneDNN"); }

}  // namespace

bool has_direct_conv2d(const Compute& /*compute*/) { return false; }
bool winograd_pays(const ConvRecipe& /*recipe*/) { return false; }

c10::intrusive_ptr<ConvPlan> plan_for(const ConvRecipe& /*recipe*/) { refuse(); }
c10::intrusive_ptr<ConvPlan> plan_winograd(const ConvRecipe& /*recipe*/) { refuse(); }

at::Tensor conv2d_direct(const at::Tensor& /*input*/, const at::Tensor& /*weight*/,
                         const ConvGeometry& /*geometry*/, c10::ScalarType /*dtype*/,
                         const ConvEpilogue& /*epilogue*/) {
  refuse();
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static)
at::Tensor FixedConvolution::forward(const at::Tensor& /*input*/, const ConvGeometry& /*geometry*/,
                                     c10::ScalarType /*dtype*/, const at::Tensor& /*residual*/,
                                     Activation /*activation*/) {
  refuse();
}

at::Tensor conv3d_direct(const at::Tensor& /*input*/, const at::Tensor& /*weight*/,
                         at::IntArrayRef /*stride*/, c10::ScalarType /*dtype*/) {
  refuse();
}

at::Tensor conv3d_transposed_direct(const at::Tensor& /*input*/, const at::Tensor& /*weight*/,
                                    at::IntArrayRef /*stride*/, at::IntArrayRef /*size*/,
                                    c10::ScalarType /*dtype*/) {
  refuse();
}

}  // namespace keel
