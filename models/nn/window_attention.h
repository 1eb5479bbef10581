// The attention of Liu et al., 2021, "Swin Transformer: Hierarchical Vision Transformer using
// Shifted Windows". It matches the toolboxes' WindowMSA and ShiftWindowMSA.
#pragma once

#include <cstdint>

#include "models/nn/transformer.h"

namespace keel {

/// Attention within square windows, with a learnt bias for each offset between two pixels.
class WindowAttention final : public SelfAttention {
 public:
  /// How a stored table of biases is fitted to another window: MMPreTrain's way, or the others'.
  enum class Resizing : std::uint8_t { splines, bicubic };

  WindowAttention(const TransformerShape& shape, std::int64_t window, Resizing resizing);

  void reset(RandomKey key) override;
  std::vector<ResizableWeight> resizable_weights() const override;
  const at::Tensor& table() const { return table_; }

  /// Maps [N, H, W, C] pixels to the same shape. The windows are moved by `shift` pixels, and those
  /// that then wrap around the map's edge are split there.
  at::Tensor forward(const at::Tensor& pixels, std::int64_t shift,
                     const ForwardContext& context) const;

 private:
  /// [N, H, W, C] to [N, windows, pixels, C].
  at::Tensor cut(const at::Tensor& pixels) const;
  /// [windows, 1, pixels, pixels]: a large negative score for the pairs that an edge separates.
  at::Tensor edge_penalties(PatchGrid grid, std::int64_t shift) const;
  at::Tensor own_index() const;

  std::int64_t window_;
  Resizing resizing_;
  at::Tensor table_;
  /// Upstream stores it, and looks the biases up by it. Keel only stores it.
  at::Tensor index_;
};

}  // namespace keel
