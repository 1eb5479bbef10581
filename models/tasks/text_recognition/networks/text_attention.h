// The parts that MMOCR's transformers share, under its names.
#pragma once

#include <cstdint>
#include <memory>

#include "models/nn/linear.h"
#include "runtime/config/options.h"

namespace keel::text_recognition {

struct TextTransformerShape {
  std::int64_t width;
  std::int64_t heads;
  std::int64_t hidden_width;
  double dropout;

  /// Reads `d_model`, which must be `width`, and `n_head`, `d_k`, `d_v`, `d_inner` and `dropout`.
  static TextTransformerShape read(const Options& options, std::int64_t width);
};

/// MMOCR's MultiHeadAttention.
class TextAttention final : public Layer {
 public:
  /// The projected keys and values of a sequence: [N, heads, tokens, D].
  struct Memory {
    at::Tensor keys;
    at::Tensor values;
  };

  explicit TextAttention(const TextTransformerShape& shape);

  Memory remember(const at::Tensor& tokens, const ForwardContext& context) const;
  /// `visible` broadcasts to [N, heads, queries, keys].
  at::Tensor forward(const at::Tensor& tokens, const Memory& memory, const at::Tensor& visible,
                     const ForwardContext& context) const;

 private:
  at::Tensor project(const Linear& layer, const at::Tensor& tokens,
                     const ForwardContext& context) const;

  TextTransformerShape shape_;
  std::shared_ptr<Linear> queries_;
  std::shared_ptr<Linear> keys_;
  std::shared_ptr<Linear> values_;
  std::shared_ptr<Linear> output_;
};

/// [positions, width]: sines in the even columns and cosines in the odd ones.
at::Tensor sinusoid_table(std::int64_t positions, std::int64_t width);

}  // namespace keel::text_recognition
