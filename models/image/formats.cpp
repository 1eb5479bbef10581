#include "models/image/formats.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <memory>

#include <libexif/exif-data.h>

namespace keel {
namespace {

using namespace std::string_view_literals;

bool has_at(std::string_view bytes, std::size_t at, std::string_view text) {
  return at <= bytes.size() && bytes.substr(at).starts_with(text);
}

// An unsigned number, or 0 past the end of the file.
std::uint64_t number_at(std::string_view bytes, std::uint64_t at, std::size_t size,
                        bool little_endian = true) {
  if (at > bytes.size() || size > bytes.size() - at) return 0;
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < size; ++i) {
    value =
        value << 8U | static_cast<unsigned char>(bytes[at + (little_endian ? size - 1 - i : i)]);
  }
  return value;
}

Size size_from(std::uint64_t height, std::uint64_t width) {
  return {static_cast<std::int64_t>(height), static_cast<std::int64_t>(width)};
}

struct TiffValue {
  std::uint64_t number = 0;
  std::uint64_t low_byte = 0;  // The byte's offset in the file.
};

// A tag's first value, in the first directory of a TIFF or BigTIFF file. 0 if there is none.
TiffValue tiff_tag(std::string_view tiff, std::uint64_t tag) {
  constexpr std::uint64_t kMaxEntries = 65535;
  const bool little_endian = tiff.starts_with("II");
  const auto read = [&](std::uint64_t at, std::size_t size) {
    return number_at(tiff, at, size, little_endian);
  };
  const bool big = read(2, 2) == 43;
  const std::size_t word = big ? 8 : 4;
  const std::size_t count_size = big ? 8 : 2;
  const std::uint64_t directory = read(word, word);
  for (std::uint64_t i = 0; i < std::min(read(directory, count_size), kMaxEntries); ++i) {
    const std::uint64_t entry = directory + count_size + i * (4 + 2 * word);
    if (read(entry, 2) != tag) continue;
    std::size_t size = word;
    if (const std::uint64_t type = read(entry + 2, 2); type == 3 || type == 4) {
      size = type == 3 ? 2 : 4;
    }
    std::uint64_t at = entry + 4 + word;
    if (read(entry + 4, word) * size > word) at = read(at, word);  // A list that lies elsewhere.
    return {read(at, size), little_endian ? at : at + size - 1};
  }
  return {};
}

ImageHeader tiff_header(std::string_view bytes) {
  constexpr std::uint64_t kWidth = 256;
  constexpr std::uint64_t kHeight = 257;
  constexpr std::uint64_t kBitsPerSample = 258;
  constexpr std::uint64_t kExtraSamples = 338;
  constexpr std::uint64_t kSampleFormat = 339;
  if (tiff_tag(bytes, kSampleFormat).number > 1) {
    throw InputError(
        "the TIFF holds signed or floating-point values, of which none is known to be white\n"
        "Convert it to unsigned values of 8 or 16 bits.");
  }
  ImageHeader header{size_from(tiff_tag(bytes, kHeight).number, tiff_tag(bytes, kWidth).number)};
  header.bits = tiff_tag(bytes, kBitsPerSample).number;
  if (const TiffValue alpha = tiff_tag(bytes, kExtraSamples); alpha.number == 2) {
    header.straight_alpha_mark = alpha.low_byte;
  }
  return header;
}

Size bmp_size(std::string_view bytes) {
  if (number_at(bytes, 14, 4) == 12) {  // The header of OS/2.
    return size_from(number_at(bytes, 20, 2), number_at(bytes, 18, 2));
  }
  // A negative height means that the top row comes first.
  const std::int64_t height = static_cast<std::int32_t>(number_at(bytes, 22, 4));
  return size_from(std::abs(height), number_at(bytes, 18, 4));
}

Size webp_size(std::string_view bytes) {
  constexpr std::uint64_t kSideMask = (1U << 14U) - 1;
  if (number_at(bytes, 4, 4) + 8 > bytes.size()) {
    throw InputError("the WebP is damaged: the file is cut short");
  }
  if (has_at(bytes, 12, "VP8X")) {
    return size_from(number_at(bytes, 27, 3) + 1, number_at(bytes, 24, 3) + 1);
  }
  if (has_at(bytes, 12, "VP8L")) {
    const std::uint64_t sides = number_at(bytes, 21, 4);
    return size_from((sides >> 14U & kSideMask) + 1, (sides & kSideMask) + 1);
  }
  return size_from(number_at(bytes, 28, 2) & kSideMask, number_at(bytes, 26, 2) & kSideMask);
}

ImageHeader pnm_header(std::string_view bytes) {
  std::size_t at = 2;
  const auto next_number = [&] {
    const auto skip_space = [&] { at = bytes.find_first_not_of(" \t\n\v\f\r", at); };
    for (skip_space(); has_at(bytes, at, "#"); skip_space()) at = bytes.find_first_of("\n\r", at);
    std::int64_t value = 0;
    const char* const end = bytes.data() + bytes.size();
    at = std::from_chars(bytes.data() + std::min(at, bytes.size()), end, value).ptr - bytes.data();
    return value;
  };
  const std::int64_t width = next_number();
  ImageHeader header{{next_number(), width}};
  if (bytes[1] == '1' || bytes[1] == '4') return header;  // Black and white.
  // OpenCV scales the levels itself only if they are bytes written as text.
  const std::int64_t white = next_number();
  if (white > 255 || bytes[1] >= '5') header.white = white;
  return header;
}

}  // namespace

std::string_view image_format(std::string_view bytes) {
  static constexpr auto kSignatures =
      std::to_array<std::pair<std::string_view, std::string_view>>({{"\xff\xd8\xff", "JPEG"},
                                                                    {"\x89PNG", "PNG"},
                                                                    {"BM", "BMP"},
                                                                    {"GIF8", "GIF"},
                                                                    {"II*\0"sv, "TIFF"},
                                                                    {"MM\0*"sv, "TIFF"},
                                                                    {"II+\0"sv, "TIFF"},
                                                                    {"MM\0+"sv, "TIFF"}});
  for (const auto& [signature, format] : kSignatures) {
    if (bytes.starts_with(signature)) return format;
  }
  if (bytes.starts_with("RIFF") && has_at(bytes, 8, "WEBP")) return "WebP";
  if (bytes.size() > 2 && bytes[0] == 'P' && bytes[1] >= '1' && bytes[1] <= '6') return "PNM";

  if (bytes.empty()) throw InputError("the file is empty");
  if (bytes.starts_with("version https://git-lfs")) {
    throw InputError("it is a Git LFS pointer, and not the image\nRun git lfs pull.");
  }
  if (has_at(bytes, 4, "ftyp")) {
    throw InputError("it is HEIC, AVIF or video, which Keel does not read\nConvert it to JPEG.");
  }
  throw InputError("it is not a JPEG, PNG, BMP, GIF, TIFF, WebP or PNM image");
}

ImageHeader read_image_header(std::string_view bytes) {
  const std::string_view format = image_format(bytes);
  ImageHeader header{};
  if (format == "PNG") {
    header.size = size_from(number_at(bytes, 20, 4, false), number_at(bytes, 16, 4, false));
    header.bits = number_at(bytes, 24, 1);
  }
  if (format == "BMP") header.size = bmp_size(bytes);
  if (format == "GIF") header.size = size_from(number_at(bytes, 8, 2), number_at(bytes, 6, 2));
  if (format == "PNM") header = pnm_header(bytes);
  if (format == "WebP") header.size = webp_size(bytes);
  if (format == "TIFF") header = tiff_header(bytes);
  if (header.size.height <= 0 || header.size.width <= 0 || header.white.value_or(1) <= 0) {
    throw InputError("the {} is damaged or cut short: its header is not whole", format);
  }
  return header;
}

int exif_orientation(std::string_view tiff) {
  const std::string block = std::string("Exif\0\0"sv).append(tiff.substr(0, 1U << 16U));
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> exif(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(block.data()), block.size()),
      exif_data_unref);
  const ExifEntry* entry =
      exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (!entry || entry->size < sizeof(ExifShort)) return 1;
  const int value = exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
  return value >= 1 && value <= 8 ? value : 1;
}

}  // namespace keel
