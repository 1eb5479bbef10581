#include "models/ops/masks/packed_masks.h"

#include <ATen/ATen.h>
#include <ATen/OpMathType.h>

#include "models/ops/masks/mask_kernel.h"
#include "models/ops/operator.h"

namespace keel {
namespace {

kernels::MaskDrawing describe_drawing(const at::Tensor& runs, const at::Tensor& numbers,
                                      const at::Tensor& pictures) {
  TORCH_CHECK(
      runs.dim() == 2 && runs.size(1) == 4 && runs.dtype() == at::kInt && numbers.dim() == 1,
      runs.sizes(), " are not runs, or ", numbers.sizes(), " not a list of masks");
  return {static_cast<const kernels::NumberedRun*>(runs.const_data_ptr()),
          runs.size(0),
          numbers.const_data_ptr<std::int64_t>(),
          numbers.size(0),
          static_cast<int>(pictures.size(1)),
          static_cast<int>(pictures.size(2))};
}

at::Tensor run_mask_cropping(const at::Tensor& runs, const at::Tensor& outlines,
                             const at::Tensor& numbers, const at::Tensor& boxes,
                             const at::Tensor& extents, std::int64_t height, std::int64_t width) {
  at::Tensor crops = boxes.new_empty({numbers.size(0), height, width});
  kernels::crop_masks(
      runs.device(),
      {describe_drawing(runs, numbers, crops),
       static_cast<const kernels::NumberedCorner*>(outlines.const_data_ptr()), outlines.size(0),
       boxes.scalar_type(), boxes.const_data_ptr(), extents.const_data_ptr(), crops.data_ptr()});
  return crops;
}

at::Tensor run_mask_subsampling(const at::Tensor& runs, const at::Tensor& numbers,
                                std::int64_t height, std::int64_t width, std::int64_t stride) {
  at::Tensor pixels = runs.new_zeros({numbers.size(0), height, width}, at::kBool);
  kernels::subsample_masks(runs.device(), {describe_drawing(runs, numbers, pixels),
                                           static_cast<int>(stride), pixels.data_ptr<bool>()});
  return pixels;
}

}  // namespace

at::Tensor crop_masks(const PackedMasks& masks, const at::Tensor& numbers, const at::Tensor& boxes,
                      const at::Tensor& extents, std::int64_t height, std::int64_t width) {
  static const Operator run("crop_masks", run_mask_cropping);
  TORCH_CHECK(boxes.sizes() == at::IntArrayRef({numbers.size(0), 4}) &&
                  extents.sizes() == at::IntArrayRef({numbers.size(0), 2}) &&
                  masks.outlines.size(1) == 4 && masks.outlines.dtype() == at::kDouble,
              "cannot crop ", numbers.sizes(), " masks to boxes of ", boxes.sizes());
  const c10::ScalarType dtype = at::toOpMathType(boxes.scalar_type());
  const at::Tensor limits = extents.to(dtype).contiguous();
  const at::Tensor inside =
      at::minimum(boxes.detach().to(dtype).clamp_min(0), at::cat({limits, limits}, 1));
  return run(masks.runs.contiguous(), masks.outlines.contiguous(), numbers.contiguous(),
             inside.contiguous(), limits, height, width);
}

at::Tensor subsample_masks(const at::Tensor& runs, const at::Tensor& numbers, std::int64_t height,
                           std::int64_t width, std::int64_t stride) {
  static const Operator run("subsample_masks", run_mask_subsampling);
  return run(runs.contiguous(), numbers.contiguous(), height, width, stride);
}

}  // namespace keel
