#include "models/tasks/text_recognition/networks/text_attention.h"

#include <ATen/ATen.h>

#include "models/nn/branches.h"
#include "models/nn/head_options.h"
#include "models/ops/attention/attention.h"

namespace keel::text_recognition {

TextTransformerShape TextTransformerShape::read(const Options& options, std::int64_t width) {
  const TextTransformerShape shape{read_shared_channels(options, "d_model", {width}),
                                   options.get_or<std::int64_t>("n_head", 8, kCount),
                                   options.get_or<std::int64_t>("d_inner", 256, {1, 65536}),
                                   options.get_or("dropout", 0.1, kDropRate)};
  if (width % shape.heads != 0)
    options.fail("n_head", fmt::format("must divide d_model, which is {}", width));
  for (const char* key : {"d_k", "d_v"})
    options.supports_only(key, std::to_string(width / shape.heads));
  return shape;
}

TextAttention::TextAttention(const TextTransformerShape& shape)
    : shape_(shape),
      queries_(add<Linear>("linear_q", shape.width, shape.width, /*bias=*/false)),
      keys_(add<Linear>("linear_k", shape.width, shape.width, /*bias=*/false)),
      values_(add<Linear>("linear_v", shape.width, shape.width, /*bias=*/false)),
      output_(add<Linear>("fc", shape.width, shape.width, /*bias=*/false)) {}

at::Tensor TextAttention::project(const Linear& layer, const at::Tensor& tokens,
                                  const ForwardContext& context) const {
  return layer.forward(tokens, context).unflatten(2, {shape_.heads, -1}).transpose(1, 2);
}

TextAttention::Memory TextAttention::remember(const at::Tensor& tokens,
                                              const ForwardContext& context) const {
  return {project(*keys_, tokens, context), project(*values_, tokens, context)};
}

at::Tensor TextAttention::forward(const at::Tensor& tokens, const Memory& memory,
                                  const at::Tensor& visible, const ForwardContext& context) const {
  const at::Tensor mixed = attend(
      {project(*queries_, tokens, context), memory.keys, memory.values, {}, visible},
      is_training() ? shape_.dropout : 0, context.key.fold(queries_->path()), context.compute);
  return drop_in(*this, output_->forward(mixed.transpose(1, 2).flatten(2), context), shape_.dropout,
                 context);
}

at::Tensor sinusoid_table(std::int64_t positions, std::int64_t width) {
  const at::Tensor columns = at::arange(width, at::kDouble);
  const at::Tensor is_odd = columns.remainder(2);
  const at::Tensor angles =
      at::arange(positions, at::kDouble).outer(at::pow(10000, (is_odd - columns) / width));
  return at::where(is_odd > 0, angles.cos(), angles.sin());
}

}  // namespace keel::text_recognition
