#include "models/tasks/text_recognition/text_recognition.h"

#include "models/tasks/text_recognition/parts.h"

namespace keel {

void register_text_recognition(Registry& registry) {
  text_recognition::register_transforms(registry);
  text_recognition::register_metrics(registry);
  text_recognition::register_warps(registry);
  text_recognition::register_rectifier(registry);
  text_recognition::register_svtr_encoder(registry);
  text_recognition::register_satrn_encoder(registry);
  text_recognition::register_ctc_recognizers(registry);
  text_recognition::register_attention_recognizer(registry);
}

}  // namespace keel
