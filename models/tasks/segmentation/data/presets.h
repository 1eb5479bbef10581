// The classes and colours of public datasets, under MMSegmentation's names.
#pragma once

#include "models/tasks/segmentation/data/mask_coding.h"

namespace keel::segmentation {

Preset ade20k_preset();
/// `has_raw_ids` is for the download's `labelIds` files, and not for converted masks.
Preset cityscapes_preset(bool has_raw_ids);
Preset voc_preset();
Preset pascal_context_preset(bool has_background);
Preset coco_stuff_preset();
Preset loveda_preset();
/// Potsdam's and Vaihingen's.
Preset isprs_preset();
Preset isaid_preset();
/// That of the datasets of retinas: DRIVE, STARE, CHASE_DB1 and HRF.
Preset vessels_preset();
Preset duts_preset();

}  // namespace keel::segmentation
