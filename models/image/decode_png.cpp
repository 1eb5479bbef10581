#include <csetjmp>
#include <cstring>
#include <new>

#include <png.h>

#include "models/image/decode.h"
#include "models/image/decode_mask.h"
#include "models/image/formats.h"
#include "models/image/transparency.h"

namespace keel {
namespace {

// libpng reports an error by a call that must not return, so each use of it goes through `guarded`.
class PngReader {
 public:
  explicit PngReader(std::string_view bytes)
      : unread_(bytes),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, on_error,
                                    [](png_structp /*png*/, png_const_charp /*warning*/) {})),
        info_(png_create_info_struct(png_)) {
    if (!info_) throw std::bad_alloc();
    png_set_read_fn(png_, this, on_read);
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  StoredImage read(bool grey) {
    int passes = 1;
    bool has_alpha = false;
    guarded([&] {
      png_read_info(png_, info_);
      has_alpha = (png_get_color_type(png_, info_) & PNG_COLOR_MASK_ALPHA) != 0 ||
                  png_get_valid(png_, info_, PNG_INFO_tRNS) != 0;
      png_set_expand(png_);
      png_set_scale_16(png_);
      if (grey) {
        // Converts to grey as OpenCV does: in linear light, if the file states its gamma.
        png_set_rgb_to_gray(png_, PNG_ERROR_ACTION_NONE, 0.299, 0.587);
      } else {
        png_set_gray_to_rgb(png_);
        png_set_bgr(png_);
      }
      passes = png_set_interlace_handling(png_);
    });
    const at::Tensor pixels = allocate_image(size(), (grey ? 1 : 3) + (has_alpha ? 1 : 0));
    read_rows(pixels.data_ptr<std::uint8_t>(), passes);
    return {has_alpha ? remove_alpha(pixels) : pixels, orientation()};
  }

  StoredMask read_values() {
    int depth = 0;
    int passes = 1;
    guarded([&] {
      png_read_info(png_, info_);
      depth = png_get_bit_depth(png_, info_);
      png_set_packing(png_);
      png_set_strip_alpha(png_);
      passes = png_set_interlace_handling(png_);
    });
    StoredMask mask{.size = size(), .most = (1 << depth) - 1};
    check_image_size(mask.size);
    std::int64_t count = mask.size.height * mask.size.width;
    if (const int type = png_get_color_type(png_, info_); type == PNG_COLOR_TYPE_PALETTE) {
      mask.kind = StoredMask::Kind::indexed;
      mask.colours = palette();
    } else if ((type & PNG_COLOR_MASK_COLOR) != 0) {
      mask.kind = StoredMask::Kind::coloured;
      count *= 3;
    }
    std::vector<std::uint8_t> bytes(depth == 16 ? 2 * count : count);
    read_rows(bytes.data(), passes);
    mask.values.assign(bytes.begin(), bytes.begin() + count);
    for (std::int64_t i = 0; depth == 16 && i < count; ++i) {
      mask.values[i] = bytes[2 * i] << 8U | bytes[2 * i + 1];
    }
    return mask;
  }

 private:
  // `action` must hold nothing that needs destroying, since an error jumps out of it.
  void guarded(const auto& action) {
    // NOLINTNEXTLINE(modernize-avoid-setjmp-longjmp)
    if (setjmp(png_jmpbuf(png_)) != 0) throw InputError("the PNG is damaged: {}", message_);
    action();
  }

  static void on_error(png_structp png, png_const_charp message) {
    static_cast<PngReader*>(png_get_error_ptr(png))->message_ = message;
    png_longjmp(png, 1);
  }

  static void on_read(png_structp png, png_bytep out, std::size_t size) {
    std::string_view& unread = static_cast<PngReader*>(png_get_io_ptr(png))->unread_;
    if (size > unread.size()) png_error(png, "the file is cut short");
    std::memcpy(out, unread.data(), size);
    unread.remove_prefix(size);
  }

  Size size() const {
    return {png_get_image_height(png_, info_), png_get_image_width(png_, info_)};
  }

  void read_rows(std::uint8_t* out, int passes) {
    guarded([&] {
      png_read_update_info(png_, info_);
      const std::int64_t height = size().height;
      for (std::int64_t row = 0; row < passes * height; ++row) {
        png_read_row(png_, out + row % height * png_get_rowbytes(png_, info_), nullptr);
      }
    });
  }

  // An index past the end of the file's palette is black.
  std::vector<Rgb> palette() const {
    png_colorp entries = nullptr;
    int count = 0;
    png_get_PLTE(png_, info_, &entries, &count);
    std::vector<Rgb> colours(PNG_MAX_PALETTE_LENGTH);
    for (int i = 0; i < count; ++i) {
      colours[i] = to_rgb(entries[i].red, entries[i].green, entries[i].blue);
    }
    return colours;
  }

  int orientation() const {
    png_uint_32 size = 0;
    png_bytep exif = nullptr;
    if (png_get_eXIf_1(png_, info_, &size, &exif) == 0) return 1;
    return exif_orientation({reinterpret_cast<const char*>(exif), size});
  }

  std::string_view unread_;
  std::string message_;
  png_structp png_;
  png_infop info_;
};

}  // namespace

StoredImage decode_png(std::string_view bytes, bool grey) { return PngReader(bytes).read(grey); }

StoredMask decode_png_values(std::string_view bytes) { return PngReader(bytes).read_values(); }

}  // namespace keel
