#include "models/segmentation/parts.h"

namespace keel::segmentation {

void register_networks(Registry& /*registry*/) {}

}  // namespace keel::segmentation
