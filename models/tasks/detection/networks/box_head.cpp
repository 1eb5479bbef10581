#include "models/tasks/detection/networks/box_head.h"

#include <ATen/ATen.h>

#include "models/augment/transforms.h"
#include "models/nn/head_options.h"

namespace keel::detection {
namespace {

constexpr const char* kBoxHeadDefaults = R"(
bbox_coder: {target_stds: [0.1, 0.1, 0.2, 0.2]}
loss_cls: {type: CrossEntropyLoss}
loss_bbox: {type: SmoothL1Loss})";

constexpr const char* kInit = R"([
  {type: Normal, std: 0.01, override: {name: fc_cls}},
  {type: Normal, std: 0.001, override: {name: fc_reg}},
  {type: Xavier, distribution: uniform, override: {name: shared_fcs}}])";

}  // namespace

BoxHead::BoxHead(const Options& options, const Context& context)
    : BoxHead(options, context, Defaults(kBoxHeadDefaults)) {}

BoxHead::BoxHead(const Options& options, const Context& context, const Defaults& defaults)
    : init_(options.has("init_cfg") ? InitConfig(options) : InitConfig::from_yaml(kInit)),
      classes_(read_class_count(options, context.classes)),
      class_loss_(context.registry.build<ClassLoss>(defaults.section(options, "loss_cls"),
                                                    {classes_, true})),
      regression_(options, defaults, context.registry) {
  options.supports_only("with_avg_pool", "false");
  options.supports_only("with_cls", "true");
  options.supports_only("with_reg", "true");
  options.supports_only("predict_box_type", "hbox");
  options.supports_only("cls_predictor_cfg", "{type: Linear}");
  options.supports_only("reg_predictor_cfg", "{type: Linear}");
  options.inapplicable({"conv_out_channels", "conv_cfg", "norm_cfg"});  // It has no convolutions.
  read_shared_channels(options, "in_channels", {context.shape[0]});
  const Size bins{context.shape[1], context.shape[2]};
  if (options.has("roi_feat_size") &&
      read_size(options, "roi_feat_size", Order::height_first) != bins) {
    options.fail("roi_feat_size", "must be the roi_layer's output_size\nIt may be left out.");
  }

  const auto width = options.get_or<std::int64_t>("fc_out_channels", 1024, {1, 65536});
  const bool one_box = options.get_or("reg_class_agnostic", false);
  to_logits_ = add<Linear>("fc_cls", width, classes_ + 1);
  to_deltas_ = add<Linear>("fc_reg", width, one_box ? 4 : 4 * classes_);
  to_logits_->class_rows = ClassRows{.background = 1};
  if (!one_box) to_deltas_->class_rows = ClassRows{{ClassRows::kClasses, 4}};
  const auto shared = add<Layer>("shared_fcs");
  shared_ = {shared->add<Linear>("0", c10::multiply_integers(context.shape), width),
             shared->add<Linear>("1", width, width)};
}

std::pair<at::Tensor, at::Tensor> BoxHead::forward(const at::Tensor& regions,
                                                   const ForwardContext& context) const {
  at::Tensor x = regions.flatten(1);
  for (const auto& layer : shared_) x = layer->forward(x, context).relu_();
  const c10::ScalarType dtype = context.compute.weight_dtype();
  return {
      to_logits_->forward(x, context).to(dtype),
      to_deltas_->forward(x, context).to(dtype).unflatten(1, {-1, 4}).expand({-1, classes_, 4})};
}

Fields BoxHead::loss(const at::Tensor& regions, const Targets& targets,
                     const ForwardContext& context) const {
  const auto [logits, deltas] = forward(regions, context);
  const at::Tensor labels = targets.labels.flatten();
  const at::Tensor weights = targets.weights.flatten();
  const at::Tensor chosen = weights.gt(0);
  const at::Tensor count = chosen.sum().clamp_min_(1);
  const at::Tensor of_own_class = take_each(deltas, labels.clamp_max(classes_ - 1).unsqueeze(1));
  const at::Tensor right = (logits.argmax(1).eq(labels) & chosen).sum(logits.scalar_type());
  return {{"loss_cls", (*class_loss_)(logits, labels, weights, count)},
          {"acc", 100 * right / count},
          {"loss_bbox", regression_.loss(of_own_class.view_as(targets.priors), targets, count)}};
}

Detections BoxHead::detect(const at::Tensor& regions, const Detections& proposals,
                           const ImageMetas& images, const ForwardContext& context) const {
  const auto [logits, deltas] = forward(regions, context);
  const std::int64_t count = proposals.labels.size(0);
  const at::Tensor priors =
      proposals.boxes.unsqueeze(2).expand({-1, -1, classes_, 4}).flatten(1, 2);
  const at::Tensor classes = at::arange(classes_, proposals.labels.options());
  return {regression_.coder().decode_within(priors, deltas.reshape_as(priors), images.sizes),
          logits.softmax(1).narrow(1, 0, classes_).reshape({count, -1}),
          classes.masked_fill(proposals.labels.lt(0).unsqueeze(2), -1).flatten(1)};
}

}  // namespace keel::detection
