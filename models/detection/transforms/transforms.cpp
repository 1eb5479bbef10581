#include "models/detection/parts.h"

namespace keel::detection {

void register_transforms(Registry& /*registry*/) {}

}  // namespace keel::detection
