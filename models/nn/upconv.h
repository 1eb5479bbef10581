#pragma once

#include <cstdint>

#include "runtime/model/layer.h"

namespace keel {

/// PyTorch's ConvTranspose2d whose kernel and stride are the `factor` by which a map's sides grow.
class UpConv final : public Layer {
 public:
  UpConv(std::int64_t in_channels, std::int64_t out_channels, std::int64_t factor = 2,
         bool bias = true);

  void reset(RandomKey key) override;
  at::Tensor forward(const at::Tensor& input, const ForwardContext& context) const;

 private:
  at::Tensor weight_;
  at::Tensor bias_;
};

}  // namespace keel
