#include "models/tasks/classification/classification.h"

#include "models/backbones/resnet.h"
#include "models/backbones/vision_transformer.h"
#include "models/necks/global_average_pooling.h"
#include "models/tasks/classification/parts.h"

namespace keel {

void register_classification(Registry& registry) {
  using Variant = ResNet::Variant;
  ResNet::register_as(registry, ResNet::Toolbox::mmpretrain,
                      {{"mmpretrain.ResNet", Variant::standard},
                       {"mmpretrain.ResNet_CIFAR", Variant::cifar},
                       {"mmpretrain.ResNetV1c", Variant::v1c},
                       {"mmpretrain.ResNetV1d", Variant::v1d}});
  registry.add<Backbone, VisionTransformer>("mmpretrain.VisionTransformer");
  registry.add<Neck, GlobalAveragePooling>("mmpretrain.GlobalAveragePooling");

  classification::register_file_datasets(registry);
  classification::register_idx_datasets(registry);
  classification::register_cifar_datasets(registry);
  classification::register_generated_dataset(registry);
  classification::register_transforms(registry);
  classification::register_losses(registry);
  classification::register_heads(registry);
  classification::register_classifier(registry);
  classification::register_accuracy(registry);
}

}  // namespace keel
