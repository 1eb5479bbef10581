// Files whose pixels are labels, and so must be neither scaled nor looked up in their palette.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "models/image/image.h"

namespace keel {

/// 0xRRGGBB.
using Rgb = std::uint32_t;

inline Rgb to_rgb(std::uint32_t red, std::uint32_t green, std::uint32_t blue) {
  return red << 16U | green << 8U | blue;
}

struct StoredMask {
  enum class Kind : std::uint8_t {
    grey,
    /// A palette PNG: the values are its indices.
    indexed,
    /// The values only number the file's `colours`, which may all be greys.
    coloured
  };

  Kind kind = Kind::grey;
  Size size{};
  /// The pixels' values, row by row.
  std::vector<std::uint16_t> values{};
  /// The upper bound of the values. In a grey file it is white: 1, 3, 15, 255 or 65535.
  std::int64_t most = 255;
  /// What each value looks like, unless the file is grey.
  std::vector<Rgb> colours{};
  /// Whether compression has changed the values. Each value is then its pixel's brightest channel.
  bool is_lossy = false;

  /// The level of a value's brightest channel, from 0 to 255. Only black is 0.
  int brightness(std::int64_t value) const;
};

/// Decodes a mask in any format that `decode_image` reads. Alpha and EXIF orientation are ignored.
/// Throws InputError for a damaged file, and for one of more than 65,536 colours.
StoredMask decode_mask(std::string_view bytes);

/// Like `decode_mask`, but an RGB file is left with three values for each pixel.
StoredMask decode_png_values(std::string_view bytes);

}  // namespace keel
