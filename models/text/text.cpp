#include "models/text/text.h"

#include "models/text/parts.h"

namespace keel {

void register_text(Registry& registry) {
  text::register_json_datasets(registry);
  text::register_folder_datasets(registry);
  text::register_word_datasets(registry);
  text::register_generated_datasets(registry);
  text::register_condition(registry);
  text::register_transforms(registry);
}

}  // namespace keel
