#include "models/segmentation/parts.h"

namespace keel::segmentation {

void register_datasets(Registry& /*registry*/) {}

}  // namespace keel::segmentation
