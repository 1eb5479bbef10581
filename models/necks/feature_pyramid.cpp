#include "models/necks/feature_pyramid.h"

#include <cmath>

#include "models/nn/head_options.h"

namespace keel {

FeaturePyramid::FeaturePyramid(const Options& options, const Context& context)
    : channels_(context.in_channels), factors_(options.tuple<double>("rescales", {4, 2, 1, 0.5})) {
  if (factors_ != std::vector<double>{4, 2, 1, 0.5} &&
      factors_ != std::vector<double>{2, 1, 0.5, 0.25}) {
    options.fail("rescales", "must be [4, 2, 1, 0.5] or [2, 1, 0.5, 0.25]");
  }
  if (channels_.size() != factors_.size()) {
    options.fail("rescales", fmt::format("is for 4 maps, and the backbone gives {}\nGive it four "
                                         "out_indices.",
                                         channels_.size()));
  }
  const std::int64_t channels = read_shared_channels(options, "embed_dim", channels_);
  const NormConfig norm = options.has("norm_cfg")
                              ? NormConfig::read_batch_norm(options.section("norm_cfg"))
                              : NormConfig{.synchronized = true};
  if (factors_.front() == 4) {
    const auto steps = add<Layer>("upsample_4x");
    first_of_four_ = steps->add<UpConv>("0", channels, channels);
    norm_ = steps->add<BatchNorm>("1", channels, norm);
    second_of_four_ = steps->add<UpConv>("3", channels, channels);
  }
  twice_ = add<Layer>("upsample_2x")->add<UpConv>("0", channels, channels);
}

Features FeaturePyramid::forward(Features features, const ForwardContext& context) const {
  for (std::size_t i = 0; i < features.size(); ++i) {
    features[i] = rescale(features[i], factors_[i], context);
  }
  return features;
}

at::Tensor FeaturePyramid::rescale(const at::Tensor& map, double factor,
                                   const ForwardContext& context) const {
  if (factor == 4) {
    const at::Tensor middle = norm_->forward(first_of_four_->forward(map, context), context,
                                             {.activation = Activation::gelu});
    return second_of_four_->forward(middle, context);
  }
  if (factor == 2) return twice_->forward(map, context);
  return factor == 1 ? map : at::max_pool2d(map, std::lround(1 / factor));
}

}  // namespace keel
