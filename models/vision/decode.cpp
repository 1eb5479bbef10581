#include "models/vision/decode.h"

#include <ATen/ATen.h>

namespace keel {
namespace {

using namespace std::string_view_literals;

at::Tensor turn_upright(const StoredImage& stored) {
  const int orientation = stored.orientation;
  at::Tensor image = orientation >= 5 ? stored.pixels.transpose(0, 1) : stored.pixels;
  if (orientation == 2 || orientation == 3 || orientation == 6 || orientation == 7) {
    image = image.flip(1);
  }
  if (orientation == 3 || orientation == 4 || orientation == 7 || orientation == 8) {
    image = image.flip(0);
  }
  return image.contiguous();
}

[[noreturn]] void refuse(std::string_view bytes) {
  if (bytes.empty()) throw InputError("the file is empty");
  for (const auto& [magic, format] : {std::pair{"BM"sv, "BMP"},
                                      {"GIF8"sv, "GIF"},
                                      {"RIFF"sv, "WebP"},
                                      {"II*\0"sv, "TIFF"},
                                      {"MM\0*"sv, "TIFF"},
                                      {"P5"sv, "PGM"},
                                      {"P6"sv, "PPM"}}) {
    if (bytes.starts_with(magic)) {
      throw InputError("it is a {} image, and Keel reads JPEG and PNG\nConvert it to one of those.",
                       format);
    }
  }
  throw InputError("it is not a JPEG or PNG image");
}

}  // namespace

at::Tensor decode_image(std::string_view bytes, const DecodeOptions& options) {
  const bool jpeg = bytes.starts_with("\xff\xd8\xff");
  if (!jpeg && !bytes.starts_with("\x89PNG")) refuse(bytes);
  const StoredImage stored =
      jpeg ? decode_jpeg(bytes, options.grey) : decode_png(bytes, options.grey);
  return options.orient ? turn_upright(stored) : stored.pixels;
}

int exif_orientation(std::string_view tiff) {
  constexpr std::size_t kOrientationTag = 0x0112;
  constexpr std::size_t kEntrySize = 12;
  const bool little_endian = tiff.starts_with("II");
  const auto read = [&](std::size_t at, std::size_t size) {
    std::size_t value = 0;
    for (std::size_t i = 0; i < size && at + size <= tiff.size(); ++i) {
      value =
          value << 8U | static_cast<unsigned char>(tiff[at + (little_endian ? size - 1 - i : i)]);
    }
    return value;
  };
  const std::size_t directory = read(4, 4);
  for (std::size_t i = 0; i < read(directory, 2); ++i) {
    const std::size_t entry = directory + 2 + i * kEntrySize;
    if (read(entry, 2) != kOrientationTag) continue;
    const std::size_t value = read(entry + 8, 2);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return 1;
}

at::Tensor bgr_to_grey(const at::Tensor& image) {
  const at::Tensor colour = image.contiguous();
  at::Tensor grey = allocate_image(size_of(image), 1);
  const auto* in = colour.const_data_ptr<std::uint8_t>();
  auto* out = grey.data_ptr<std::uint8_t>();
  for (std::int64_t i = 0, n = grey.numel(); i < n; ++i, in += 3) {
    out[i] = luma(in[0], in[1], in[2]);
  }
  return grey;
}

}  // namespace keel
