#include "models/tasks/classification/classification.h"

#include "models/necks/global_average_pooling.h"
#include "models/necks/hr_necks.h"
#include "models/tasks/classification/parts.h"

namespace keel {

void register_classification(Registry& registry) {
  registry.add<Neck, HrFuseScales>("mmpretrain.HRFuseScales");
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
