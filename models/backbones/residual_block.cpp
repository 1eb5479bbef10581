#include "models/backbones/residual_block.h"

#include "models/backbones/backbone.h"
#include "models/ops/random/dropout.h"

namespace keel {
namespace {

std::vector<ConvShape> branch_shapes(const BlockShape& block) {
  const std::int64_t mid = block.mid_channels;
  if (!block.bottleneck) {
    return {{block.in_channels, mid, 3, block.stride, block.dilation},
            {mid, block.out_channels, 3}};
  }
  return {{block.in_channels, mid, 1, block.caffe_style ? block.stride : 1},
          {mid, mid, 3, block.caffe_style ? 1 : block.stride, block.dilation, std::nullopt,
           block.groups},
          {mid, block.out_channels, 1}};
}

}  // namespace

std::vector<std::optional<Deformation>> read_deformations(const Options& options,
                                                          std::size_t stages) {
  std::vector<std::optional<Deformation>> deformations(stages);
  if (!options.has("dcn")) {
    options.inapplicable({"stage_with_dcn"});
    return deformations;
  }
  const Options dcn = options.section("dcn");
  dcn.supports_only("fallback_on_stride", "false");
  const std::vector<bool> flags = read_flags(options, "stage_with_dcn", stages);
  const Deformation deformation = Deformation::read(dcn);
  for (std::size_t i = 0; i < stages; ++i) {
    if (flags[i]) deformations[i] = deformation;
  }
  return deformations;
}

ResidualBlock::ResidualBlock(const BlockShape& shape, const NormConfig& norm)
    : pool_size_(shape.avg_down ? shape.stride : 1), drop_path_rate_(shape.drop_path_rate) {
  for (const ConvShape& conv : branch_shapes(shape)) {
    const std::string number = std::to_string(branch_.size() + 1);
    std::unique_ptr<MapLayer> layer = std::make_unique<Conv2d>(conv);
    if (shape.deformation && number == "2")
      layer = std::make_unique<DeformableConv>(conv, *shape.deformation);
    if (shape.shift && number == "1")
      layer = std::make_unique<TemporalShift>(std::move(layer), *shape.shift);
    const std::string suffix = shape.has_modules ? "" : number;
    branch_.emplace_back(shape.has_modules ? *add<Layer>("conv" + number) : *this, "conv" + suffix,
                         norm.abbreviation() + suffix, std::move(layer), conv, norm);
  }
  if (shape.stride == 1 && shape.in_channels == shape.out_channels) return;
  const ConvShape conv{shape.in_channels, shape.out_channels, 1, shape.stride / pool_size_};
  Layer& owner = *add<Layer>("downsample");
  if (shape.has_modules) {
    downsample_.emplace(owner, "conv", norm.abbreviation(), conv, norm);
    return;
  }
  // The pool is upstream's child 0.
  const bool pools = pool_size_ > 1 || (shape.avg_down && shape.always_has_pool);
  downsample_.emplace(owner, pools ? "1" : "0", pools ? "2" : "1", conv, norm);
}

at::Tensor ResidualBlock::forward(const at::Tensor& input, const ForwardContext& context) const {
  at::Tensor x = input;
  for (std::size_t i = 0; i + 1 < branch_.size(); ++i) {
    x = branch_[i].forward(x, context, {.activation = Activation::relu});
  }
  const at::Tensor identity = shortcut(input, context);
  if (drop_path_rate_ == 0 || !is_training()) {
    return branch_.back().forward(x, context,
                                  {.residual = identity, .activation = Activation::relu});
  }
  x = drop_path(branch_.back().forward(x, context), drop_path_rate_, context.key.fold(path()));
  return context.output(*this, (x + identity).relu_());
}

at::Tensor ResidualBlock::shortcut(const at::Tensor& input, const ForwardContext& context) const {
  if (!downsample_) return input;
  if (pool_size_ == 1) return downsample_->forward(input, context);
  return downsample_->forward(at::avg_pool2d(input, pool_size_, pool_size_, 0, /*ceil_mode=*/true,
                                             /*count_include_pad=*/false),
                              context);
}

void ResidualBlock::zero_last_norm() const {
  for (const at::Tensor& parameter : branch_.back().norm->parameters()) parameter.zero_();
}

}  // namespace keel
