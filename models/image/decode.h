#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "models/image/image.h"

namespace keel {

struct DecodeOptions {
  bool grey = false;
  /// Turns the image upright by its EXIF orientation, as OpenCV does.
  bool orient = true;
};

/// Decodes a file in any format that `image_format` knows to BGR or grey. Alpha goes as
/// `remove_alpha` says, and 16-bit values are scaled to 8. Throws InputError for anything else, and
/// for a file that is cut short.
at::Tensor decode_image(std::string_view bytes, const DecodeOptions& options = {});

/// The size that the start of an image file states, turned upright if it is a JPEG. Nothing if the
/// start does not tell, or cannot be read.
std::optional<Size> peek_image_size(const std::string& path);
/// The size that `decode_image` gives. It decodes the file only if its start leaves a doubt. Throws
/// InputError.
Size upright_image_size(const std::string& path);

/// Whether the file is a PNG or TIFF of 16 bits a channel.
bool has_16_bits(const std::string& path);

/// The pixels as they are stored, and the file's EXIF orientation from 1 to 8.
struct StoredImage {
  at::Tensor pixels;
  int orientation = 1;
};
StoredImage decode_jpeg(std::string_view bytes, bool grey);
StoredImage decode_png(std::string_view bytes, bool grey);
Size upright_jpeg_size(std::string_view bytes);

/// ITU-R 601 luma, rounded as Pillow rounds it.
inline std::uint8_t luma(std::uint8_t blue, std::uint8_t green, std::uint8_t red) {
  return static_cast<std::uint8_t>((red * 19595U + green * 38470U + blue * 7471U + 0x8000U) >> 16U);
}
at::Tensor bgr_to_grey(const at::Tensor& image);

}  // namespace keel
