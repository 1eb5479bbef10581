#include "keel/models.h"

#include "models/backbones/torchscript.h"
#include "models/classification/classification.h"
#include "models/clips/clips.h"
#include "models/detection/detection.h"
#include "models/detection3d/detection3d.h"
#include "models/segmentation/segmentation.h"
#include "models/sign/sign.h"
#include "models/text/text.h"
#include "models/text_detection/text_detection.h"
#include "models/text_recognition/text_recognition.h"
#include "models/video/video.h"
#include "models/vision/transforms.h"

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
