#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "models/image/decode.h"
#include "models/augment/geometry.h"
#include "runtime/config/registry.h"

namespace keel {

/// MMCV's transforms, which every toolbox shares. The first calls the other two.
void register_image_transforms(Registry& registry);
void register_resizing_transforms(Registry& registry);
void register_choosing_transforms(Registry& registry);

inline constexpr Bounds kImageSide{1, 16384};
inline constexpr Bounds kMaskLabel{0, 255};

/// Upstream gives some sizes as (height, width) and others as (width, height).
enum class Order : std::uint8_t { height_first, width_first };
/// A size given as one number or as two.
Size read_size(const Options& options, std::string_view key, Order order);
/// One of MMCV's colour types.
DecodeOptions read_decoding(const Options& options, std::string_view key);
/// `interpolation` and `backend`.
Resampling read_resampling(const Options& options);
/// Clips unless the key is false.
Overhang read_overhang(const Options& options, std::string_view key);
/// One level from 0 to 255, or three. Black if the key is absent.
std::vector<double> read_colour(const Options& options, std::string_view key);
/// Its colour is the caller's to read, since toolboxes differ there.
Filling::Mode read_padding_mode(const Options& options);

struct Range {
  double low;
  double high;

  double draw(Random& random) const { return random.uniform(low, high); }
};
Range read_range(const Options& options, std::string_view key, Range fallback,
                 const Bounds& bounds);

/// A box whose share of the area and whose width over height are drawn from those ranges, if one of
/// the `attempts` fits.
std::optional<Box> draw_crop(Size whole, Range area, Range aspect, std::int64_t attempts,
                             Random& random);

}  // namespace keel
