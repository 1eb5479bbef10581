#include "keel/models.h"

#include "models/backbones/torchscript.h"
#include "models/tasks/classification/classification.h"
#include "models/clips/clips.h"
#include "models/tasks/detection/detection.h"
#include "models/tasks/detection3d/detection3d.h"
#include "models/tasks/segmentation/segmentation.h"
#include "models/tasks/sign/sign.h"
#include "models/text/text.h"
#include "models/tasks/text_detection/text_detection.h"
#include "models/tasks/text_recognition/text_recognition.h"
#include "models/tasks/video/video.h"
#include "models/augment/transforms.h"

namespace keel {

void register_models(Registry& registry) {
  register_image_transforms(registry);
  register_torchscript(registry);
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

}  // namespace keel
