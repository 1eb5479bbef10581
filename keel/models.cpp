#include "keel/models.h"

#include "models/augment/batch_augment.h"
#include "models/augment/operations.h"
#include "models/augment/transforms.h"
#include "models/backbones/backbones.h"
#include "models/clips/clips.h"
#include "models/tasks/classification/classification.h"
#include "models/tasks/detection/detection.h"
#include "models/tasks/detection3d/detection3d.h"
#include "models/tasks/segmentation/segmentation.h"
#include "models/tasks/sign/sign.h"
#include "models/tasks/text_detection/text_detection.h"
#include "models/tasks/text_recognition/text_recognition.h"
#include "models/tasks/video/video.h"
#include "models/text/text.h"

namespace keel {

void register_models(Registry& registry) {
  register_image_transforms(registry);
  register_policies(registry);
  register_batch_mixing(registry);
  register_backbones(registry);
  register_classification(registry);
  register_detection(registry);
  register_segmentation(registry);
  register_text(registry);
  register_text_detection(registry);
  register_text_recognition(registry);
  register_clip_transforms(registry);
  register_video(registry);
  register_sign(registry);
  register_detection3d(registry);
}

std::vector<DataLayout> find_layouts(const DataFolder& folder) {
  std::vector<std::optional<DataLayout>> tried = find_box_layouts(folder);
  tried.insert(tried.end(), {find_mask_folders(folder), find_class_folders(folder)});
  std::vector<DataLayout> found;
  for (const std::optional<DataLayout>& layout : tried) {
    if (layout) found.push_back(*layout);
  }
  return found;
}

void add_detection_samples(Registry& registry, std::string_view type, Samples samples) {
  detection::add_samples(registry, type, std::move(samples));
}

void add_segmentation_samples(Registry& registry, std::string_view type, Samples samples) {
  segmentation::add_samples(registry, type, std::move(samples));
}

}  // namespace keel
