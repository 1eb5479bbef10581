#include "models/backbones/backbones.h"

#include "models/backbones/beit.h"
#include "models/backbones/resnet.h"
#include "models/backbones/torchscript.h"
#include "models/backbones/vision_transformer.h"

namespace keel {

void register_backbones(Registry& registry) {
  register_resnets(registry);
  register_vision_transformers(registry);
  registry.add<Backbone, Beit>("mmseg.BEiT");
  register_convnext(registry);
  register_efficientnets(registry);
  register_hrnet(registry);
  register_mix_transformer(registry);
  register_mobilenets(registry);
  register_poolformers(registry);
  register_regnet(registry);
  register_repvgg(registry);
  register_swin(registry);
  register_unet(registry);
  register_torchscript(registry);
}

}  // namespace keel
