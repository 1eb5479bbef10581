// The mask branch of He et al., 2017, "Mask R-CNN". It matches MMDetection's FCNMaskHead.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "models/image/run_mask.h"
#include "models/nn/upconv.h"
#include "models/tasks/detection/networks/regions/box_head.h"

namespace keel::detection {

class MaskHead final : public Layer {
 public:
  static constexpr std::string_view kKind = "mask head";
  using Context = RegionContext;

  MaskHead(const Options& options, const Context& context);

  /// The logits [M, H, W] of M regions' masks, each for its class in `labels` [M].
  at::Tensor forward(const at::Tensor& regions, const at::Tensor& labels,
                     const ForwardContext& context) const;
  /// The mean over the masks that are `is_real` [M].
  at::Tensor loss(const at::Tensor& logits, const at::Tensor& wanted,
                  const at::Tensor& is_real) const;

  std::int64_t class_count() const { return classes_; }
  Size mask_size() const { return mask_size_; }
  void initialize(const InitContext& context) override;

 private:
  std::int64_t classes_;
  Size mask_size_{};
  std::unique_ptr<MaskLoss> loss_;
  std::shared_ptr<Sequential> convolutions_;
  std::shared_ptr<UpConv> upsampling_;
  std::shared_ptr<Conv2d> to_logits_;
};

/// Stretches `probabilities` [H, W], which are on the host, over `box` in an image of `size`, and
/// returns the pixels that reach the `threshold`.
RunMask paste_mask(const at::Tensor& probabilities, const std::array<double, 4>& box, Size size,
                   double threshold);

}  // namespace keel::detection
