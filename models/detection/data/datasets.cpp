#include "models/detection/parts.h"

namespace keel::detection {

void register_datasets(Registry& /*registry*/) {}

}  // namespace keel::detection
