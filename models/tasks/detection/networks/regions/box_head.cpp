#include "models/tasks/detection/networks/regions/box_head.h"

#include <ATen/ATen.h>

#include "models/augment/transforms.h"
#include "models/nn/head_options.h"
#include "models/tasks/detection/networks/tower.h"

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

// [N, R, 4]: the `deltas` [N, R, C, 4] of each region's class.
at::Tensor deltas_of_class(const at::Tensor& deltas, const at::Tensor& labels) {
  return take_each(deltas.flatten(0, 1), labels.reshape({-1, 1})).view({labels.size(0), -1, 4});
}

}  // namespace

bool takes_batch_statistics(const Layer& head) {
  return std::ranges::any_of(head.descendants(), [](const Layer* layer) {
    const auto* norm = dynamic_cast<const Norm*>(layer);
    return norm && norm->is_training() && norm->running_statistics();
  });
}

BoxHead::BoxHead(const Options& options, const Context& context, Depths depths)
    : BoxHead(options, context, depths, Defaults(kBoxHeadDefaults)) {}

BoxHead::BoxHead(const Options& options, const Context& context, Depths depths,
                 const Defaults& defaults)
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
  std::int64_t channels = context.shape[0];
  if (depths.convolutions == 0) {
    options.inapplicable({"conv_out_channels", "conv_cfg", "norm_cfg"});
  } else {
    channels = options.get_or<std::int64_t>("conv_out_channels", 256, {1, 8192});
    convolutions_ = add<Tower>("shared_convs", context.shape[0], channels, depths.convolutions,
                               ConvModuleConfig{ConvModule::read_norm(options), Activation::relu});
  }
  const auto shared = add<Layer>("shared_fcs");
  for (std::int64_t i = 0; i < depths.linear_layers; ++i) {
    shared_.push_back(shared->add<Linear>(
        std::to_string(i), i == 0 ? channels * bins.height * bins.width : width, width));
  }
}

at::Tensor BoxHead::convolve(const at::Tensor& regions, const at::Tensor& is_real,
                             const ForwardContext& context) const {
  if (!convolutions_) return regions;
  if (!takes_batch_statistics(*this)) return convolutions_->forward(regions, context);
  const at::Tensor flags = is_real.flatten();
  const at::Tensor rows = true_first(flags, slots_needed(flags, flags.size(0), /*exact=*/true));
  const at::Tensor real = convolutions_->forward(regions.index_select(0, rows), context);
  return real.new_zeros({regions.size(0), real.size(1), real.size(2), real.size(3)})
      .index_copy(0, rows, real);
}

BoxHead::Output BoxHead::forward(const at::Tensor& regions, const at::Tensor& is_real,
                                 const ForwardContext& context) const {
  at::Tensor x = convolve(regions, is_real, context).flatten(1);
  for (const auto& layer : shared_) x = layer->forward(x, context).relu_();
  const auto output_of = [&](const Linear& layer) {
    return layer.forward(x, context)
        .to(context.compute.weight_dtype())
        .unflatten(0, is_real.sizes());
  };
  return {output_of(*to_logits_),
          output_of(*to_deltas_).unflatten(2, {-1, 4}).expand({-1, -1, classes_, 4})};
}

Fields BoxHead::loss(const Output& output, const Targets& targets) const {
  const at::Tensor logits = output.logits.flatten(0, 1);
  const at::Tensor labels = targets.labels.flatten();
  const at::Tensor weights = targets.weights.flatten();
  const at::Tensor chosen = weights.gt(0);
  const at::Tensor count = chosen.sum().clamp_min_(1);
  const at::Tensor deltas = deltas_of_class(output.deltas, targets.labels.clamp_max(classes_ - 1));
  const at::Tensor right = (logits.argmax(1).eq(labels) & chosen).sum(logits.scalar_type());
  return {{"loss_cls", (*class_loss_)({logits, labels, weights}, count)},
          {"acc", 100 * right / count},
          {"loss_bbox", regression_.loss(deltas, targets, count)}};
}

Detections BoxHead::detect(const Output& output, const Detections& proposals,
                           const ImageMetas& images) const {
  const at::Tensor priors =
      proposals.boxes.unsqueeze(2).expand({-1, -1, classes_, 4}).flatten(1, 2);
  const at::Tensor classes = at::arange(classes_, proposals.labels.options());
  return {regression_.coder().decode_within(priors, output.deltas.flatten(1, 2), images.sizes),
          output.logits.softmax(2).narrow(2, 0, classes_).flatten(1),
          classes.masked_fill(proposals.labels.lt(0).unsqueeze(2), -1).flatten(1)};
}

at::Tensor BoxHead::refine(const Output& output, const at::Tensor& boxes, const at::Tensor& labels,
                           const ImageMetas& images) const {
  const at::NoGradGuard no_grad;
  at::Tensor classes = output.logits.narrow(2, 0, classes_).argmax(2);
  if (labels.defined()) classes = at::where(labels < classes_, labels, classes);
  return regression_.coder().decode_within(boxes, deltas_of_class(output.deltas, classes),
                                           images.sizes);
}

}  // namespace keel::detection
