#pragma once

#include <cstdint>

#include "models/ops/convolution.h"
#include "runtime/model/layer.h"

namespace keel {

/// A square convolution without bias, padded to keep the size at stride 1.
class Conv2d final : public Layer {
 public:
  Conv2d(std::int64_t in_channels, std::int64_t out_channels, std::int64_t kernel_size,
         std::int64_t stride = 1, std::int64_t dilation = 1);

  void reset(RandomKey key) override;
  at::Tensor forward(const at::Tensor& input, const ForwardContext& context) const;

 private:
  ConvGeometry geometry_;
  at::Tensor weight_;
};

}  // namespace keel
