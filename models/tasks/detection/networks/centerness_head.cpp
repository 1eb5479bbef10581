#include "models/tasks/detection/networks/centerness_head.h"

#include "models/ops/boxes/measures.h"

namespace keel::detection {

void CenternessHead::add_layers(const Options& options, const Registry& registry,
                                const Layout& layout) {
  const Defaults defaults(R"(
norm_cfg: {type: GN, num_groups: 32}
loss_centerness: {type: CrossEntropyLoss, use_sigmoid: true})");
  if (!regression().measures_overlap())
    options.fail("loss_bbox", "must measure the overlap of boxes, as GIoULoss does");
  centerness_loss_ = registry.build<ScoreLoss>(defaults.section(options, "loss_centerness"), {});
  centerness_on_boxes_ = layout.centerness_on_boxes;

  std::optional<NormConfig> norm = ConvModule::read_norm(options);
  if (!norm && !options.is_set_to_null("norm_cfg")) {
    norm = NormConfig::read(defaults.section(options, "norm_cfg"));
    norm->where = options.where("feat_channels");
  }
  const auto depth = options.get_or<std::int64_t>("stacked_convs", 4, {0, 64});
  const auto [in, hidden, logits, deltas] = channels();
  class_tower_ = add<Tower>("cls_convs", in, hidden, depth, norm, layout.tower_bias);
  box_tower_ = add<Tower>("reg_convs", in, hidden, depth, norm, layout.tower_bias);

  const auto add_output = [&](const char* name, std::int64_t width) {
    return add<Conv2d>(layout.prefix + name,
                       ConvShape{class_tower_->out_channels(), width, layout.kernel_size},
                       ConvStyle{.bias = true});
  };
  classes_ = add_output("cls", logits);
  classes_->class_rows = logit_rows();
  boxes_ = add_output("reg", deltas);
  centerness_ = add_output("centerness", priors().per_cell());
  const auto scales = add<Layer>("scales");
  while (scales_.size() < priors().strides().size()) {
    scales_.push_back(
        scales->add<Scale>(std::to_string(scales_.size()), "scale", at::IntArrayRef(), 1.0));
  }
}

DenseHead::LevelMaps CenternessHead::forward_level(const at::Tensor& map, std::size_t level,
                                                   const ForwardContext& context) const {
  const at::Tensor for_classes = class_tower_->forward(map, context);
  const at::Tensor for_boxes = box_tower_->forward(map, context);
  const at::Tensor& scale = scales_[level]->factor();
  return {classes_->forward(for_classes, context),
          boxes_->forward(for_boxes, context).to(scale.dtype()) * scale,
          centerness_->forward(centerness_on_boxes_ ? for_boxes : for_classes, context)};
}

at::Tensor CenternessHead::wanted_centerness(const Output& output, const Targets& targets) {
  const at::Tensor distances =
      distances_to_sides(centres_of(targets.priors.to(output.deltas.dtype())), targets.boxes);
  const at::Tensor nearer = at::minimum(top_left(distances), bottom_right(distances));
  const at::Tensor farther = at::maximum(top_left(distances), bottom_right(distances));
  // An IoU assigner may match a prior with an object that does not contain the prior's centre.
  return area_of(nearer.clamp_min(0) / farther)
      .squeeze(2)
      .sqrt_()
      .masked_fill_(~targets.is_object, 0);
}

at::Tensor CenternessHead::centerness_loss(const Output& output, const Targets& targets,
                                           const at::Tensor& wanted,
                                           const at::Tensor& count) const {
  return (*centerness_loss_)(targets.sampled.take(output.quality), wanted, targets.is_object,
                             count);
}

}  // namespace keel::detection
