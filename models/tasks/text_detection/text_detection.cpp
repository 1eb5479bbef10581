#include "models/tasks/text_detection/text_detection.h"

#include "models/tasks/text_detection/networks/db_loss.h"
#include "models/tasks/text_detection/networks/fpnc.h"
#include "models/tasks/text_detection/parts.h"

namespace keel {

void register_text_detection(Registry& registry) {
  text_detection::register_transforms(registry);
  text_detection::register_imgaug(registry);
  text_detection::register_east_crop(registry);
  text_detection::register_metric(registry);
  registry.add<Neck, text_detection::Fpnc>("mmocr.FPNC");
  text_detection::register_losses(registry);
  text_detection::register_dbnet(registry);
}

}  // namespace keel
