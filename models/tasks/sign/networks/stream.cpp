#include "models/tasks/sign/networks/stream.h"

#include <cmath>

#include <ATen/ATen.h>

#include "models/nn/fill.h"
#include "runtime/model/recompute.h"

namespace keel::sign {
namespace {

constexpr auto kTransposed = Conv3dShape::Kind::transposed;

at::Tensor mean_over_space(const at::Tensor& maps) {
  return maps.permute({0, 2, 3, 4, 1}).mean({2, 3});
}

}  // namespace

class Stream::Enlarger final : public Layer {
 public:
  Enlarger(std::int64_t in, std::int64_t out, std::int64_t time_stride, const NormConfig& norm)
      : space_(*this, {in, out, {1, 3, 3}, {1, 2, 2}, kTransposed}, norm, "_s"),
        time_(*this, {out, out, {3, 1, 1}, {time_stride, 1, 1}, kTransposed}, norm, "_t") {}

  at::Tensor forward(at::Tensor maps, const Triple& size, const ForwardContext& context) const {
    maps = space_.conv->forward(maps, {maps.size(2), size[1], size[2]}, context);
    maps = time_.conv->forward(
        space_.norm->forward(maps, context, {.activation = Activation::relu}), size, context);
    return time_.norm->forward(maps, context, {.activation = Activation::relu});
  }

 private:
  Conv3dNorm space_;
  Conv3dNorm time_;
};

Stream::Stream(const Options& options, std::int64_t in_channels, const S3dStyle& style,
               bool has_pyramid)
    : backbone_(add<S3d>("backbone", options, in_channels, style)) {
  if (!has_pyramid) return;
  const auto list = add<Layer>("pyramid")->add<Layer>("upsample_layers");
  for (const std::size_t block : {3, 2}) {
    enlargers_.push_back(
        list->add<Enlarger>(std::to_string(enlargers_.size()), backbone_->channels_after(block),
                            backbone_->channels_after(block - 1), block == 3 ? 2 : 1, style.norm));
  }
}

std::vector<std::int64_t> Stream::out_channels() const {
  std::vector<std::int64_t> channels(enlargers_.size() + 1);
  for (std::size_t block = S3d::kBlocks - channels.size(); std::int64_t& level : channels) {
    level = backbone_->channels_after(block++);
  }
  return channels;
}

std::vector<at::Tensor> Stream::levels(const std::vector<at::Tensor>& maps, bool all,
                                       const ForwardContext& context) const {
  at::Tensor merged = maps.back();
  std::vector<at::Tensor> means{mean_over_space(merged)};
  if (!all) return means;
  for (auto finer = maps.rbegin() + 1; const auto& enlarger : enlargers_) {
    merged = *finer + run_block(*enlarger, merged, context, volume_size(*finer));
    ++finer;
    means.insert(means.begin(), mean_over_space(merged));
  }
  return means;
}

Lateral::Lateral(std::int64_t channels, const Triple& kernel, bool enlarges)
    : enlarges_(enlarges),
      conv_(add<Conv3d>("conv", Conv3dShape{channels,
                                            channels,
                                            kernel,
                                            {1, 2, 2},
                                            enlarges ? kTransposed : Conv3dShape::Kind::dense})) {}

void Lateral::initialize(const InitContext& context) {
  const at::Tensor weight = conv_->parameters().front();
  fill_normal(weight, 0, std::sqrt(2 / fan_in(weight)), context.key.fold(path()));
}

at::Tensor Lateral::forward(const at::Tensor& own, const at::Tensor& other,
                            const ForwardContext& context) const {
  return own + (enlarges_ ? conv_->forward(other, volume_size(own), context)
                          : conv_->forward(other, context));
}

}  // namespace keel::sign
