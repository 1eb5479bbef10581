#include "models/image/decode.h"

#include <fstream>

#include <ATen/ATen.h>

#include "models/image/formats.h"
#include "models/image/opencv.h"
#include "runtime/core/files.h"

namespace keel {
namespace {

at::Tensor turn_upright(const StoredImage& stored) {
  const int orientation = stored.orientation;
  at::Tensor image = orientation >= 5 ? stored.pixels.transpose(0, 1) : stored.pixels;
  if (orientation == 2 || orientation == 3 || orientation == 6 || orientation == 7) {
    image = mirror(image);
  }
  if (orientation == 3 || orientation == 4 || orientation == 7 || orientation == 8) {
    image = image.flip(0);
  }
  return image.contiguous();
}

std::string start_of_file(const std::string& path) {
  constexpr std::streamsize kStart = 128 << 10;  // With room for a JPEG's EXIF block.
  std::string start(kStart, '\0');
  start.resize(std::ifstream(path, std::ios::binary).read(start.data(), kStart).gcount());
  return start;
}

std::optional<Size> stated_size(std::string_view start) {
  try {
    return image_format(start) == "JPEG" ? upright_jpeg_size(start) : read_image_header(start).size;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace

at::Tensor decode_image(std::string_view bytes, const DecodeOptions& options) {
  const std::string_view format = image_format(bytes);
  if (format != "JPEG" && format != "PNG") {
    const at::Tensor image = decode_with_opencv(bytes, options.orient);
    return options.grey ? bgr_to_grey(image) : image;
  }
  const StoredImage stored =
      format == "JPEG" ? decode_jpeg(bytes, options.grey) : decode_png(bytes, options.grey);
  return options.orient ? turn_upright(stored) : stored.pixels;
}

std::optional<Size> peek_image_size(const std::string& path) {
  return stated_size(start_of_file(path));
}

Size upright_image_size(const std::string& path) {
  const std::string start = start_of_file(path);
  if (const auto size = stated_size(start)) {
    const std::string_view format = image_format(start);
    if (format == "JPEG" || (format == "PNG" && start.find("eXIf") == std::string::npos))
      return *size;
  }
  return size_of(decode_image(read_file(path, kGibibyte)));
}

bool has_16_bits(const std::string& path) {
  try {
    // A TIFF's header may be at its end.
    return read_image_header(read_file(path, kGibibyte)).bits == 16;
  } catch (const InputError&) {
    return false;
  }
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
