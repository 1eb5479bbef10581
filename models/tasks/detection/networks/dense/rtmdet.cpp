#include "models/tasks/detection/networks/dense/rtmdet.h"

#include "models/nn/csp_layer.h"
#include "models/nn/fill.h"
#include "models/ops/boxes/measures.h"
#include "models/tasks/detection/networks/detector.h"

namespace keel::detection {
namespace {

// These are the values of upstream's recipe for COCO.
constexpr const char* kRtmdetDefaults = R"(
anchor_generator: {type: MlvlPointGenerator, offset: 0, strides: [8, 16, 32]}
assigner: {type: DynamicSoftLabelAssigner}
bbox_coder: {type: DistancePointBBoxCoder}
loss_cls: {type: QualityFocalLoss}
loss_bbox: {type: GIoULoss, loss_weight: 2})";

}  // namespace

RtmdetHead::RtmdetHead(const Options& options, const Context& context)
    : RtmdetHead(options, context, {CspStyle::read(options, CspFamily::darknet).convs}) {}

RtmdetHead::RtmdetHead(const Options& options, const Context& context, const Variant& variant)
    : DenseHead(options, context, Defaults(kRtmdetDefaults),
                "{type: Normal, layer: Conv2d, std: 0.01}") {
  require_overlap_loss(options);
  require_quality_loss(options);
  options.inapplicable({"loss_centerness"});
  const bool has_masks = variant.mask_weights > 0;
  const bool shares_convs = options.get_or("share_conv", true);
  if (shares_convs && variant.convs.is_separable)
    options.fail("use_depthwise", "needs share_conv to be false");

  // With masks, upstream's two towers are one under two names. It runs twice, and so moves its
  // running statistics twice.
  ConvModuleConfig convs = variant.convs;
  if (has_masks && convs.norm) convs.norm->momentum *= 2 - convs.norm->momentum;
  class_towers_ = register_module("cls_convs", make_towers(options, convs, shares_convs));
  box_towers_ = register_module(
      "reg_convs", has_masks ? class_towers_ : make_towers(options, convs, shares_convs));
  if (has_masks) {
    mask_towers_ = register_module("kernel_convs",
                                   make_towers(options, variant.convs, /*shares_convs=*/false));
  }
  distances_ = has_masks ? Distances::positive : Distances::plain;
  if (options.get_or("exp_on_reg", false)) distances_ = Distances::exponential;

  const std::int64_t kernel_size = read_prediction_kernel(options, 1);
  classes_ = add_outputs("rtm_cls", channels().logits, kernel_size);
  for (const auto& layer : classes_->steps()) layer->class_rows = logit_rows();
  boxes_ = add_outputs("rtm_reg", channels().deltas, kernel_size);
  if (has_masks) mask_weights_ = add_outputs("rtm_kernel", variant.mask_weights, kernel_size);
  if (options.get_or("with_objectness", !has_masks))
    objectness_ = add_outputs("rtm_obj", 1, kernel_size);
}

std::shared_ptr<MapLayers> RtmdetHead::make_towers(const Options& options,
                                                   const ConvModuleConfig& convs,
                                                   bool shares_convs) const {
  const auto depth = options.get_or<std::int64_t>("stacked_convs", 4, {1, 64});
  auto towers = std::make_shared<MapLayers>();
  const auto add_own = [&] {
    return towers->emplace<Tower>(channels().in, channels().hidden, depth, convs);
  };
  const std::shared_ptr<Tower> first = add_own();
  while (towers->steps().size() < priors().strides().size()) {
    shares_convs ? towers->emplace<Tower>(*first, convs.norm) : add_own();
  }
  return towers;
}

std::shared_ptr<MapLayers> RtmdetHead::add_outputs(const std::string& name, std::int64_t width,
                                                   std::int64_t kernel_size) {
  auto outputs = add<MapLayers>(name);
  while (outputs->steps().size() < priors().strides().size()) {
    outputs->emplace<Conv2d>(ConvShape{channels().hidden, width, kernel_size},
                             ConvStyle{.bias = true});
  }
  return outputs;
}

void RtmdetHead::set_starting_biases() const {
  fill_biases(*classes_, kRareClassBias);
  if (objectness_) fill_biases(*objectness_, kRareClassBias);
  if (distances_ == Distances::positive) fill_biases(*boxes_, 1);
}

DenseHead::LevelMaps RtmdetHead::forward_level(const at::Tensor& map, std::size_t level,
                                               const ForwardContext& context) const {
  const auto run = [&](const std::shared_ptr<MapLayers>& layers, const at::Tensor& input) {
    return layers->at(level).forward(input, context);
  };
  const c10::ScalarType dtype = context.compute.weight_dtype();
  const at::Tensor for_classes = run(class_towers_, map);
  const at::Tensor for_boxes = box_towers_ == class_towers_ ? for_classes : run(box_towers_, map);
  LevelMaps maps{run(classes_, for_classes), run(boxes_, for_boxes).to(dtype)};
  if (objectness_) {
    // The geometric mean of the two probabilities, by logarithms, whose gradient is finite at 0.
    const at::Tensor both = at::log_sigmoid(maps.logits.to(dtype)) +
                            at::log_sigmoid(run(objectness_, for_boxes).to(dtype));
    maps.logits = inverse_sigmoid((both / 2).exp());
  }
  if (distances_ == Distances::exponential)
    maps.deltas = maps.deltas.clamp_max(kMostExponent).exp();
  if (distances_ == Distances::positive) maps.deltas = maps.deltas.relu();
  maps.deltas = maps.deltas * priors().strides()[level];
  if (mask_weights_) maps.extras = run(mask_weights_, run(mask_towers_, map));
  return maps;
}

Fields RtmdetHead::box_losses(const Output& output, const Targets& targets,
                              const ImageMetas& images) const {
  const Targets objects = objects_among(targets, images);
  const at::Tensor deltas = objects.sampled.take(output.deltas);
  const at::Tensor overlaps = regression().overlaps(deltas, objects);
  const at::Tensor count = overlaps.sum().clamp_min_(1);
  const at::Tensor qualities = overlaps.new_zeros(output.deltas.sizes().slice(0, 2))
                                   .scatter_add_(1, objects.sampled.places, overlaps);
  return {{"loss_cls", class_loss(output, targets, count, targets.sampled.take(qualities))},
          {"loss_bbox", regression().loss(deltas, objects, count, overlaps)}};
}

Fields RtmdetHead::loss(const Output& output, const ImageMetas& images,
                        const ForwardContext& context) const {
  return box_losses(output, targets_for(output, images, context), images);
}

void register_rtmdet(Registry& registry) {
  registry.add<DenseHead, RtmdetHead>("mmdet.RTMDetSepBNHead");
  add_single_stage_detector(registry, "mmdet.RTMDet", "RTMDetSepBNHead");
}

}  // namespace keel::detection
