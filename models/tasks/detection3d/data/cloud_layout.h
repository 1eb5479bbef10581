#pragma once

#include <cstdint>
#include <string_view>

namespace keel::detection3d {

/// A file of points says nothing of its layout, and the wrong one gives points all the same. This
/// throws InputError if its `bytes` are plainly not rows of `width` float32 values.
void check_cloud_layout(std::string_view bytes, std::int64_t width);

}  // namespace keel::detection3d
