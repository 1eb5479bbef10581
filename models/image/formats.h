// What can be told of an image file without decoding it.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "models/image/image.h"

namespace keel {

/// "JPEG", "PNG", "BMP", "GIF", "TIFF", "WebP" or "PNM", by the file's first bytes. Throws
/// InputError for anything else.
std::string_view image_format(std::string_view bytes);

struct ImageHeader {
  Size size;
  /// The value that stands for full brightness, where that is not the largest that fits.
  std::optional<std::int64_t> white{};
  /// In a TIFF whose colours are not premultiplied by alpha, the offset of the byte that says so.
  std::optional<std::size_t> straight_alpha_mark{};
  /// The bits of each channel of a PNG or TIFF file.
  std::uint64_t bits = 8;
};
/// Reads the header of any format but JPEG. Throws InputError if the header is cut short, or the
/// values are signed or floats.
ImageHeader read_image_header(std::string_view bytes);

/// The orientation in an EXIF block that starts at its TIFF header; 1 if it has no valid one.
int exif_orientation(std::string_view tiff);

}  // namespace keel
