#pragma once

#include <cstdint>

#include "runtime/model/layer.h"

namespace keel {

/// PyTorch's ConvTranspose2d with a kernel and a stride of 2, which doubles a map's sides.
class UpConv final : public Layer {
 public:
  UpConv(std::int64_t in_channels, std::int64_t out_channels);

  void reset(RandomKey key) override;
  at::Tensor forward(const at::Tensor& input, const ForwardContext& context) const;

 private:
  at::Tensor weight_;
  at::Tensor bias_;
};

}  // namespace keel
