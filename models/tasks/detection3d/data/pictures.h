#pragma once

#include <string>
#include <vector>

#include "runtime/data/sample.h"

namespace keel::detection3d {

/// A PNG file of a sample's points and boxes: on its image, if it has one, and then from above,
/// with forward to the right.
std::string draw_frame(const Sample& sample, const std::vector<std::string>& class_names);

}  // namespace keel::detection3d
