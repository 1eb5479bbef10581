#include "models/backbones/csp_backbone.h"
#include "models/necks/channel_mapper.h"
#include "models/necks/csp_pafpn.h"
#include "models/necks/fpn.h"
#include "models/necks/hr_necks.h"
#include "models/tasks/detection/networks/dense/dense_head.h"
#include "models/tasks/detection/networks/detector.h"
#include "models/tasks/detection/parts.h"

namespace keel::detection {

namespace {

template <class Base, class Network>
void add_csp_network(Registry& registry, std::string_view name, CspFamily family) {
  registry.add<Base>(name, [family](const Options& options, const Base::Context& context) {
    return std::make_unique<Network>(options, context, family);
  });
}

}  // namespace

void register_networks(Registry& registry) {
  add_csp_network<Backbone, CspBackbone>(registry, "mmdet.CSPDarknet", CspFamily::darknet);
  add_csp_network<Backbone, CspBackbone>(registry, "mmdet.CSPNeXt", CspFamily::next);
  add_csp_network<Neck, CspPafpn>(registry, "mmdet.YOLOXPAFPN", CspFamily::darknet);
  add_csp_network<Neck, CspPafpn>(registry, "mmdet.CSPNeXtPAFPN", CspFamily::next);
  registry.add<Neck, Fpn>("mmdet.FPN");
  registry.add<Neck, HrFpn>("mmdet.HRFPN");
  registry.add<Neck, ChannelMapper>("mmdet.ChannelMapper");
  registry.add<PriorGenerator, AnchorGenerator>("mmdet.AnchorGenerator");
  registry.add<PriorGenerator>("mmdet.MlvlPointGenerator",
                               [](const Options& options, const PriorGenerator::Context& context) {
                                 return std::make_unique<PointGenerator>(
                                     options, context, options.get_or("offset", 0.5, kFraction));
                               });
  register_box_coders(registry);
  register_max_iou_assigner(registry);
  register_dynamic_assigners(registry);
  register_hungarian_assigner(registry);
  register_samplers(registry);
  register_class_losses(registry);
  register_box_losses(registry);
  register_mask_losses(registry);
  register_batch_sizes(registry);

  add_single_stage_detector(registry, "mmdet.SingleStageDetector", "");
  register_retinanet(registry);
  register_fcos(registry);
  register_atss(registry);
  register_gfl(registry);
  register_yolox(registry);
  register_rtmdet(registry);
  register_rtmdet_ins(registry);

  for (const char* name : {"TwoStageDetector", "FasterRCNN", "MaskRCNN", "CascadeRCNN"}) {
    add_two_stage_detector(registry, fmt::format("mmdet.{}", name));
  }
  register_rpn_head(registry);
  register_roi_heads(registry);

  register_detr(registry);
  register_dino(registry);
}

}  // namespace keel::detection
