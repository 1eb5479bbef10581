#include "models/tasks/text_recognition/text_recognition.h"

#include "models/tasks/text_recognition/parts.h"

namespace keel {

void register_text_recognition(Registry& registry) {
  text_recognition::register_transforms(registry);
  text_recognition::register_metrics(registry);
  text_recognition::register_crnn(registry);
}

}  // namespace keel
