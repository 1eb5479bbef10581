#include "models/segmentation/parts.h"

namespace keel::segmentation {

void register_metrics(Registry& /*registry*/) {}

}  // namespace keel::segmentation
