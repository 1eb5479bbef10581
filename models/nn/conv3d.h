#pragma once

#include <memory>
#include <string>

#include "models/nn/batch_norm.h"
#include "models/ops/conv/volumes.h"

namespace keel {

struct Conv3dShape {
  enum class Kind : std::uint8_t { dense, depthwise, transposed };

  std::int64_t in_channels;
  std::int64_t out_channels;
  Triple kernel{1, 1, 1};
  Triple stride{1, 1, 1};
  Kind kind = Kind::dense;
};

/// A convolution over clips, without a bias, padded by half its kernel.
class Conv3d final : public Layer {
 public:
  explicit Conv3d(const Conv3dShape& shape);

  void reset(RandomKey key) override;
  at::Tensor forward(const at::Tensor& input, const ForwardContext& context) const;
  /// The forward pass of a transposed convolution, whose input does not determine the output's
  /// `size`.
  at::Tensor forward(const at::Tensor& input, const Triple& size,
                     const ForwardContext& context) const;

 private:
  Triple stride_;
  at::Tensor weight_;
};

/// A Conv3d and its BatchNorm, which become `owner`'s children `conv` and `bn`, each with `suffix`.
struct Conv3dNorm {
  Conv3dNorm(Layer& owner, const Conv3dShape& shape, const NormConfig& config,
             const std::string& suffix = "")
      : conv(owner.add<Conv3d>(
            (shape.kind == Conv3dShape::Kind::transposed ? "conv_trans" : "conv") + suffix, shape)),
        norm(owner.add<BatchNorm>("bn" + suffix, shape.out_channels, config)) {}

  at::Tensor forward(const at::Tensor& input, const ForwardContext& context,
                     const Epilogue& epilogue = {.activation = Activation::relu}) const {
    return norm->forward(conv->forward(input, context), context, epilogue);
  }

  std::shared_ptr<Conv3d> conv;
  std::shared_ptr<BatchNorm> norm;
};

}  // namespace keel
