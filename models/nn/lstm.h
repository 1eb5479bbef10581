// Hochreiter and Schmidhuber, 1997, "Long Short-Term Memory". It matches PyTorch's LSTM.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/model/layer.h"

namespace keel {

/// One layer of PyTorch's LSTM, in both directions.
class BidirectionalLstm final : public Layer {
 public:
  BidirectionalLstm(std::int64_t in_features, std::int64_t hidden);

  void reset(RandomKey key) override;
  /// [T, N, in_features] to [T, N, 2 * hidden].
  at::Tensor forward(const at::Tensor& input, const ForwardContext& context) const;

 private:
  std::int64_t hidden_;
  std::vector<at::Tensor> weights_;
};

}  // namespace keel
