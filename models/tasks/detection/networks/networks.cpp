#include "models/backbones/resnet.h"
#include "models/tasks/detection/networks/anchor_head.h"
#include "models/tasks/detection/networks/detector.h"
#include "models/tasks/detection/parts.h"
#include "models/losses/matching_rules.h"
#include "models/necks/fpn.h"

namespace keel::detection {

void register_networks(Registry& registry) {
  using Variant = ResNet::Variant;
  ResNet::register_as(registry, ResNet::Toolbox::mmdet,
                      {{"mmdet.ResNet", Variant::standard}, {"mmdet.ResNetV1d", Variant::v1d}});
  registry.add<Neck, Fpn>("mmdet.FPN");
  registry.add<AnchorGenerator, AnchorGenerator>("mmdet.AnchorGenerator");
  registry.add<BoxCoder, BoxCoder>("mmdet.DeltaXYWHBBoxCoder");
  registry.add<Assigner, Assigner>("mmdet.MaxIoUAssigner");
  register_samplers(registry);
  register_class_losses(registry);
  register_box_losses(registry);
  register_retinanet(registry);
  register_faster_rcnn(registry);
}

}  // namespace keel::detection
