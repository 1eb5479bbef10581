// Telling a COCO file that a converter got wrong throughout from one that has a few slips.
#pragma once

#include <set>
#include <string>

#include "models/tasks/detection/data/coco_files.h"

namespace keel::detection {

/// Why the category ids that are `used`, some of which are not `defined`, seem to follow another
/// numbering. Empty if the unknown ones seem to be strays.
std::string explain_foreign_ids(const std::set<Id>& used, const std::set<Id>& defined);

/// Throws InputError if the file's boxes are plainly not [left, top, width, height].
void refuse_foreign_boxes(const CocoFile& file, const std::string& source);

}  // namespace keel::detection
