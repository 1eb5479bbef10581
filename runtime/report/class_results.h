#pragma once

#include <string>

#include "runtime/model/task.h"

namespace keel {

/// As HTML: a table of the classes, their confusion matrix and their precision-recall curves. Where
/// there are many classes, the last two show those that fare worst.
std::string report_classes(const Review& review, const Task& task);

}  // namespace keel
