#pragma once

#include "runtime/config/registry.h"

namespace keel {

/// Registers the backbones that any task on images can use, under the names that each
/// toolbox has for them. It calls the functions below.
void register_backbones(Registry& registry);

void register_convnext(Registry& registry);
void register_efficientnets(Registry& registry);
void register_hrnet(Registry& registry);
void register_mix_transformer(Registry& registry);
void register_mobilenets(Registry& registry);
void register_poolformers(Registry& registry);
void register_regnet(Registry& registry);
void register_repvgg(Registry& registry);
void register_swin(Registry& registry);
void register_unet(Registry& registry);

}  // namespace keel
