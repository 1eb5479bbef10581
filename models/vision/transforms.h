#pragma once

#include <string_view>

#include "models/vision/image.h"
#include "runtime/config/registry.h"

namespace keel {

/// MMCV's transforms, which every toolbox shares: LoadImageFromFile, Resize, CenterCrop and
/// RandomFlip.
void register_image_transforms(Registry& registry);

inline constexpr Bounds kImageSide{1, 16384};

/// Upstream gives some sizes as (height, width) and others as (width, height).
enum class Order : std::uint8_t { height_first, width_first };
/// A size given as one number or as two.
Size read_size(const Options& options, std::string_view key, Order order);
/// `interpolation` and `backend`.
Resampling read_resampling(const Options& options);

}  // namespace keel
