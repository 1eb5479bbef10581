#include "models/nn/window_attention.h"

#include <cmath>

#include <ATen/ATen.h>

#include "models/nn/patch_embedding.h"
#include "models/nn/position_bias.h"

namespace keel {

WindowAttention::WindowAttention(const TransformerShape& shape, std::int64_t window,
                                 Resizing resizing)
    : SelfAttention(shape),
      window_(window),
      resizing_(resizing),
      table_(register_parameter("relative_position_bias_table",
                                at::empty({offset_count({window, window}), shape.heads}))),
      index_(register_buffer("relative_position_index",
                             at::empty({window * window, window * window}, at::kLong))) {}

at::Tensor WindowAttention::own_index() const {
  const PatchGrid grid{window_, window_};
  return spread_offsets(at::arange(table_.size(0)).unsqueeze(1), grid, grid)[0];
}

void WindowAttention::reset(RandomKey /*key*/) {
  table_.zero_();
  index_.copy_(own_index());
}

std::vector<ResizableWeight> WindowAttention::resizable_weights() const {
  const auto resize = [this](const at::Tensor& stored) {
    if (resizing_ == Resizing::splines)
      return resize_offset_table(stored, {window_, window_}).value_or(stored);
    const std::int64_t side = stored.dim() == 2 ? std::lround(std::sqrt(stored.size(0))) : 0;
    if (side == 0 || side * side != stored.size(0)) return stored;
    const at::Tensor squares = stored.to(at::kFloat).t().reshape({1, -1, side, side});
    return at::upsample_bicubic2d(squares, {2 * window_ - 1, 2 * window_ - 1}, false)[0]
        .flatten(1)
        .t();
  };
  return {{table_, resize}, {index_, [this](const at::Tensor& /*stored*/) { return own_index(); }}};
}

at::Tensor WindowAttention::cut(const at::Tensor& pixels) const {
  return pixels.unflatten(2, {-1, window_})
      .unflatten(1, {-1, window_})
      .transpose(2, 3)
      .reshape({pixels.size(0), -1, window_ * window_, pixels.size(3)});
}

at::Tensor WindowAttention::edge_penalties(PatchGrid grid, std::int64_t shift) const {
  const auto has_wrapped = [&](std::int64_t length) {
    return (at::arange(length, table_.options()) >= length - shift).to(table_.dtype());
  };
  const at::Tensor parts = 2 * has_wrapped(grid.rows).unsqueeze(1) + has_wrapped(grid.columns);
  const at::Tensor windows = cut(parts.view({1, grid.rows, grid.columns, 1})).transpose(0, 1);
  return (windows != windows.mT()).to(table_.dtype()) * -100;
}

at::Tensor WindowAttention::forward(const at::Tensor& pixels, std::int64_t shift,
                                    const ForwardContext& context) const {
  at::Tensor padded = pad_to_multiple(pixels.to(context.compute.dtype), window_);
  const PatchGrid grid{padded.size(1), padded.size(2)};
  at::Tensor bias = spread_offsets(table_, {window_, window_}, {window_, window_});
  if (shift > 0) {
    padded = padded.roll({-shift, -shift}, {1, 2});
    bias = bias + edge_penalties(grid, shift);
  }
  at::Tensor mixed =
      attend(cut(padded), bias, context)
          .view({pixels.size(0), grid.rows / window_, -1, window_, window_, pixels.size(3)})
          .transpose(2, 3)
          .reshape(padded.sizes());
  if (shift > 0) mixed = mixed.roll({shift, shift}, {1, 2});
  if (mixed.is_same_size(pixels) && !is_traced()) return mixed;
  return mixed.narrow(1, 0, pixels.size(1)).narrow(2, 0, pixels.size(2));
}

}  // namespace keel
