#include "models/backbones/beit.h"
#include "models/backbones/resnet.h"
#include "models/necks/feature_pyramid.h"
#include "models/tasks/segmentation/networks/encoder_decoder.h"
#include "models/tasks/segmentation/parts.h"

namespace keel::segmentation {

void register_networks(Registry& registry) {
  using Variant = ResNet::Variant;
  ResNet::register_as(registry, ResNet::Toolbox::mmseg,
                      {{"mmseg.ResNet", Variant::standard},
                       {"mmseg.ResNetV1c", Variant::v1c},
                       {"mmseg.ResNetV1d", Variant::v1d}});
  registry.add<Backbone, Beit>("mmseg.BEiT");
  registry.add<Neck, FeaturePyramid>("mmseg.Feature2Pyramid");
  register_losses(registry);
  register_heads(registry);
  registry.add<Model, EncoderDecoder>("mmseg.EncoderDecoder");
}

}  // namespace keel::segmentation
