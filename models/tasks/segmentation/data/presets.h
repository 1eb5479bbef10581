// The classes and colours of public datasets, under MMSegmentation's names.
#pragma once

#include "models/tasks/segmentation/data/mask_coding.h"

namespace keel::segmentation {

Preset ade20k_preset();
/// `has_raw_ids` is for the download's `labelIds` files, and not for converted masks.
Preset cityscapes_preset(bool has_raw_ids);
Preset voc_preset();
Preset duts_preset();

}  // namespace keel::segmentation
