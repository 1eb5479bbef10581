#include "tests/models/encode.h"

#include <cstdio>

#include <png.h>

// After <cstdio>, which it needs.
#include <jpeglib.h>

namespace keel {

std::string encode_png(const at::Tensor& pixels) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.height = pixels.size(0);
  image.width = pixels.size(1);
  image.format = std::array<png_uint_32, 4>{PNG_FORMAT_GRAY, PNG_FORMAT_GA, PNG_FORMAT_RGB,
                                            PNG_FORMAT_RGBA}[pixels.size(2) - 1];
  std::string bytes(2 * pixels.nbytes() + 1024, '\0');
  png_alloc_size_t size = bytes.size();
  png_image_write_to_memory(&image, bytes.data(), &size, 0, pixels.contiguous().data_ptr(), 0,
                            nullptr);
  return bytes.substr(0, size);
}

std::string encode_jpeg(const at::Tensor& pixels, int orientation) {
  jpeg_error_mgr errors{};
  jpeg_compress_struct info{};
  info.err = jpeg_std_error(&errors);
  jpeg_create_compress(&info);
  std::string bytes(4 * pixels.nbytes() + 4096, '\0');
  auto* buffer = reinterpret_cast<unsigned char*>(bytes.data());
  unsigned long size = bytes.size();
  jpeg_mem_dest(&info, &buffer, &size);
  info.image_height = pixels.size(0);
  info.image_width = pixels.size(1);
  info.input_components = static_cast<int>(pixels.size(2));
  info.in_color_space =
      std::array{JCS_GRAYSCALE, JCS_UNKNOWN, JCS_RGB, JCS_CMYK}[pixels.size(2) - 1];
  jpeg_set_defaults(&info);
  jpeg_set_quality(&info, 100, TRUE);
  jpeg_start_compress(&info, TRUE);
  if (orientation != 0) {
    // A big-endian TIFF header, and a directory of one entry: tag 0x0112, one short.
    using namespace std::string_literals;
    const std::string exif = "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0"s +
                             static_cast<char>(orientation) + "\0\0\0\0\0\0"s;
    jpeg_write_marker(&info, JPEG_APP0 + 1, reinterpret_cast<const JOCTET*>(exif.data()),
                      exif.size());
  }
  for (const at::Tensor& row : pixels.contiguous().unbind()) {
    auto* values = row.data_ptr<std::uint8_t>();
    jpeg_write_scanlines(&info, &values, 1);
  }
  jpeg_finish_compress(&info);
  jpeg_destroy_compress(&info);
  return bytes.substr(0, size);
}

}  // namespace keel
