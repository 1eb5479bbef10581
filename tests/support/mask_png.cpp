#include "tests/support/mask_png.h"

#include <png.h>

namespace keel {

std::string png_of_values(const std::vector<int>& values, int width, const PngKind& kind) {
  std::string file;
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(png);
  const auto append = [](png_structp writer, png_bytep bytes, std::size_t size) {
    static_cast<std::string*>(png_get_io_ptr(writer))->append(bytes, bytes + size);
  };
  png_set_write_fn(png, &file, append, [](png_structp /*png*/) {});

  const std::size_t height = values.size() / width / (kind.rgb ? 3 : 1);
  const int direct = kind.rgb ? PNG_COLOR_TYPE_RGB : PNG_COLOR_TYPE_GRAY;
  png_set_IHDR(png, info, width, height, kind.depth,
               kind.palette.empty() ? direct : PNG_COLOR_TYPE_PALETTE, kind.interlaced, 0, 0);
  const std::vector<png_byte> palette(kind.palette.begin(), kind.palette.end());
  if (!palette.empty()) {
    png_set_PLTE(png, info, reinterpret_cast<png_const_colorp>(palette.data()),
                 static_cast<int>(palette.size() / 3));
  }

  std::vector<png_byte> bytes;
  for (const int value : values) {
    if (kind.depth == 16) bytes.push_back(value / 256);
    bytes.push_back(value % 256);
  }
  std::vector<png_bytep> rows(height);
  for (std::size_t row = 0; row < height; ++row) rows[row] = &bytes[row * bytes.size() / height];
  png_set_rows(png, info, rows.data());
  png_write_png(png, info, PNG_TRANSFORM_PACKING, nullptr);
  png_destroy_write_struct(&png, &info);
  return file;
}

}  // namespace keel
