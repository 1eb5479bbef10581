#pragma once

#include <cstdint>
#include <string_view>

namespace keel::detection3d {

/// Throws InputError if `bytes` are plainly not rows of `width` float32 values. A point file does
/// not state its layout, and reading it with the wrong one still gives points.
void check_cloud_layout(std::string_view bytes, std::int64_t width);

}  // namespace keel::detection3d
