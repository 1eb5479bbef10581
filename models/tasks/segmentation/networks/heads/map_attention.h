#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "models/nn/conv_module.h"

namespace keel::segmentation {

/// MMSegmentation's SelfAttentionBlock: one head of attention from each pixel of a map to the
/// pixels of another, with 1x1 convolutions as its projections.
class MapAttention : public Layer {
 public:
  struct Shape {
    std::int64_t query_channels;
    std::int64_t key_channels;
    std::int64_t inner_channels;
    std::int64_t out_channels;
    /// How many modules of `convs` project the queries and the keys. With 0, a bare convolution
    /// does, and the scores are not scaled.
    int modules = 1;
    bool shares_projection = false;
    /// What projects the values and the result: a bare convolution each, a module each, or one bare
    /// convolution straight to the output's channels.
    enum class Values : std::uint8_t { bare, modules, direct } values = Values::bare;
    /// If there are any, the keys and values are their means over grids of these sizes.
    std::vector<std::int64_t> key_grids{};
  };

  MapAttention(const Shape& shape, const ConvModuleConfig& convs);

  /// A bare projection of the result starts at zero.
  void initialize(const InitContext& context) override;
  at::Tensor forward(const at::Tensor& queries, const at::Tensor& keys,
                     const ForwardContext& context) const;

 private:
  at::Tensor key_tokens(const at::Tensor& maps, const ForwardContext& context) const;

  Shape shape_;
  std::shared_ptr<MapLayer> keys_;
  std::shared_ptr<MapLayer> queries_;
  std::shared_ptr<MapLayer> values_;
  std::shared_ptr<MapLayer> output_;
};

}  // namespace keel::segmentation
