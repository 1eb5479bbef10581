// Test-time augmentation: a sample carries several views of its image, and the model averages their
// probabilities.
#pragma once

#include <cstdint>
#include <string>

#include "runtime/config/registry.h"
#include "runtime/data/sample.h"

namespace keel::segmentation {

/// [views, 2] bool: whether each view is flipped horizontally, and vertically.
inline constexpr const char* kViewFlips = "view_flips";

/// The fields of one view, which a sample or a batch has under names of that view's own.
Fields fields_of_view(const Fields& fields, std::int64_t view);
void add_view(Fields& fields, std::int64_t view, const Fields& own);

void register_views(Registry& registry);

}  // namespace keel::segmentation
