#include "models/detection/parts.h"

namespace keel::detection {

void register_metrics(Registry& /*registry*/) {}

}  // namespace keel::detection
