#include "models/tasks/segmentation/networks/heads/map_attention.h"

#include <cmath>

#include <ATen/ATen.h>

#include "models/nn/branches.h"
#include "models/nn/context_blocks.h"
#include "models/ops/resize/resample.h"

namespace keel::segmentation {

MapAttention::MapAttention(const Shape& shape, const ConvModuleConfig& convs) : shape_(shape) {
  const auto projection = [&](std::int64_t in, std::int64_t out,
                              int modules) -> std::shared_ptr<MapLayer> {
    if (modules == 0)
      return std::make_shared<Conv2d>(ConvShape{in, out, 1}, ConvStyle{.bias = true});
    if (modules == 1) return convs.make_pointwise(in, out);
    auto list = std::make_shared<Sequential>();
    for (int i = 0; i < modules; ++i) list->append(convs.make_pointwise(i == 0 ? in : out, out));
    return list;
  };
  const std::int64_t inner = shape.inner_channels;
  keys_ = register_module("key_project", projection(shape.key_channels, inner, shape.modules));
  queries_ = register_module(
      "query_project",
      shape.shares_projection ? keys_ : projection(shape.query_channels, inner, shape.modules));
  const bool is_direct = shape.values == Shape::Values::direct;
  const int modules = shape.values == Shape::Values::modules ? 1 : 0;
  values_ = register_module(
      "value_project",
      projection(shape.key_channels, is_direct ? shape.out_channels : inner, modules));
  if (!is_direct)
    output_ = register_module("out_project", projection(inner, shape.out_channels, modules));
}

void MapAttention::initialize(const InitContext& /*context*/) {
  if (shape_.values != Shape::Values::bare) return;
  for (const at::Tensor& parameter : output_->parameters()) parameter.zero_();
}

at::Tensor MapAttention::key_tokens(const at::Tensor& maps, const ForwardContext& context) const {
  if (shape_.key_grids.empty()) return as_tokens(maps);
  std::vector<at::Tensor> parts;
  parts.reserve(shape_.key_grids.size());
  for (const std::int64_t side : shape_.key_grids)
    parts.push_back(as_tokens(adaptive_average_pool(maps, {side, side}, context.compute.tuned)));
  return at::cat(parts, 1);
}

at::Tensor MapAttention::forward(const at::Tensor& queries, const at::Tensor& keys,
                                 const ForwardContext& context) const {
  const at::Tensor asking = queries_->forward(queries, context);
  const at::Tensor answering = shape_.shares_projection ? asking : keys_->forward(keys, context);
  const double scale =
      shape_.modules == 0 ? 1 : 1 / std::sqrt(static_cast<double>(shape_.inner_channels));
  const at::Tensor mixed = as_maps(
      attend_to_map(as_tokens(asking), key_tokens(answering, context),
                    key_tokens(values_->forward(keys, context), context), scale, context.compute),
      queries);
  return output_ ? output_->forward(mixed, context) : context.output(*this, mixed);
}

}  // namespace keel::segmentation
