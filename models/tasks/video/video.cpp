#include "models/tasks/video/video.h"

#include "models/tasks/video/parts.h"

namespace keel {

void register_video(Registry& registry) {
  video::register_datasets(registry);
  video::register_csn(registry);
  video::register_slowfast(registry);
  video::register_recognizer(registry);
  video::register_metric(registry);
}

}  // namespace keel
