#include "models/backbones/resnet.h"
#include "models/necks/fpn.h"
#include "models/tasks/detection/networks/dense_head.h"
#include "models/tasks/detection/networks/detector.h"
#include "models/tasks/detection/parts.h"

namespace keel::detection {

void register_networks(Registry& registry) {
  using Variant = ResNet::Variant;
  ResNet::register_as(registry, ResNet::Toolbox::mmdet,
                      {{"mmdet.ResNet", Variant::standard}, {"mmdet.ResNetV1d", Variant::v1d}});
  registry.add<Neck, Fpn>("mmdet.FPN");
  registry.add<PriorGenerator, AnchorGenerator>("mmdet.AnchorGenerator");
  registry.add<PriorGenerator>("mmdet.MlvlPointGenerator",
                               [](const Options& options, const PriorGenerator::Context& context) {
                                 return std::make_unique<PointGenerator>(
                                     options, context, options.get_or("offset", 0.5, kFraction));
                               });
  register_box_coders(registry);
  register_max_iou_assigner(registry);
  register_samplers(registry);
  register_class_losses(registry);
  register_box_losses(registry);
  register_batch_resize(registry);

  add_single_stage_detector(registry, "mmdet.SingleStageDetector", "");
  register_retinanet(registry);
  register_fcos(registry);
  register_atss(registry);

  add_two_stage_detector(registry, "mmdet.TwoStageDetector");
  add_two_stage_detector(registry, "mmdet.FasterRCNN");
  register_rpn_head(registry);
  register_standard_roi_head(registry);
}

}  // namespace keel::detection
