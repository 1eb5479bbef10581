#include "models/detection/parts.h"

namespace keel::detection {

void register_detectors(Registry& /*registry*/) {}

}  // namespace keel::detection
