#include "models/segmentation/parts.h"

namespace keel::segmentation {

void register_transforms(Registry& /*registry*/) {}

}  // namespace keel::segmentation
