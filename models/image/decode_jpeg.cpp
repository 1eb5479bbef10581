#include <array>
#include <csetjmp>
#include <cstdio>

#include <jpeglib.h>
// This comes after jpeglib.h, whose settings decide how jerror.h numbers the messages.
#include <jerror.h>

#include "models/image/decode.h"
#include "models/image/formats.h"

namespace keel {
namespace {

using namespace std::string_view_literals;

// libjpeg reports an error by a call that must not return, so each use of it goes through
// `guarded`.
class JpegReader {
 public:
  JpegReader() {
    info_.err = jpeg_std_error(&errors_);
    info_.client_data = this;
    errors_.error_exit = on_error;
    errors_.emit_message = on_message;
    guarded([&] { jpeg_create_decompress(&info_); });
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&info_); }

  Size upright_size(std::string_view bytes) {
    read_header(bytes);
    return orientation() >= 5 ? Size{info_.image_width, info_.image_height}
                              : Size{info_.image_height, info_.image_width};
  }

  StoredImage read(std::string_view bytes, bool grey) {
    read_header(bytes);
    const bool inks = info_.num_components == 4;
    const auto [space, channels] = grey ? std::pair{JCS_GRAYSCALE, 1} : std::pair{JCS_EXT_BGR, 3};
    info_.out_color_space = inks ? JCS_CMYK : space;
    StoredImage image{allocate_image({info_.image_height, info_.image_width}, inks ? 4 : channels),
                      orientation()};

    auto* pixels = image.pixels.data_ptr<std::uint8_t>();
    const std::int64_t stride = image.pixels.stride(0);
    guarded([&] {
      jpeg_start_decompress(&info_);
      while (info_.output_scanline < info_.output_height) {
        JSAMPROW row = pixels + info_.output_scanline * stride;
        jpeg_read_scanlines(&info_, &row, 1);
      }
    });
    if (inks) image.pixels = inks_to_bgr(image.pixels);
    if (inks && grey) image.pixels = bgr_to_grey(image.pixels);
    return image;
  }

 private:
  void read_header(std::string_view bytes) {
    guarded([&] {
      jpeg_mem_src(&info_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
      jpeg_save_markers(&info_, JPEG_APP0 + 1, 0xffff);
      jpeg_read_header(&info_, TRUE);
    });
  }

  // `action` must hold nothing that needs destroying, since an error jumps out of it.
  void guarded(const auto& action) {
    if (setjmp(escape_) == 0) {  // NOLINT(modernize-avoid-setjmp-longjmp)
      action();
      return;
    }
    std::array<char, JMSG_LENGTH_MAX> message{};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&info_), message.data());
    throw InputError("the JPEG is damaged: {}", message.data());
  }

  static void on_error(j_common_ptr info) {
    // NOLINTNEXTLINE(modernize-avoid-setjmp-longjmp)
    std::longjmp(static_cast<JpegReader*>(info->client_data)->escape_, 1);
  }

  // libjpeg would paint missing pixels grey and go on. Its other warnings are harmless.
  static void on_message(j_common_ptr info, int /*level*/) {
    const int code = info->err->msg_code;
    if (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER) on_error(info);
  }

  int orientation() const {
    constexpr auto kPrefix = "Exif\0\0"sv;
    for (const auto* marker = info_.marker_list; marker; marker = marker->next) {
      const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (data.starts_with(kPrefix)) return exif_orientation(data.substr(kPrefix.size()));
    }
    return 1;
  }

  // JPEG files store inks inverted, so 255 is none.
  static at::Tensor inks_to_bgr(const at::Tensor& cmyk) {
    const at::Tensor light = cmyk.to(at::kFloat);
    return (light.narrow(2, 0, 3).flip(2) * light.narrow(2, 3, 1) / 255).round().to(at::kByte);
  }

  jpeg_decompress_struct info_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf escape_{};
};

}  // namespace

Size upright_jpeg_size(std::string_view bytes) { return JpegReader().upright_size(bytes); }

StoredImage decode_jpeg(std::string_view bytes, bool grey) {
  return JpegReader().read(bytes, grey);
}

}  // namespace keel
