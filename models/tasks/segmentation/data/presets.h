// The classes and colours of public datasets, under MMSegmentation's names.
#pragma once

#include "models/tasks/segmentation/data/mask_coding.h"

namespace keel::segmentation {

Preset ade20k_preset();
/// With `has_raw_ids`, for the `labelIds` files of the download, and not for converted ones.
Preset cityscapes_preset(bool has_raw_ids);
Preset voc_preset();
Preset duts_preset();

}  // namespace keel::segmentation
