#include "models/image/decode_mask.h"

#include <algorithm>
#include <unordered_map>

#include "models/image/decode.h"
#include "models/image/formats.h"
#include "models/image/opencv.h"
#include "runtime/core/timeline.h"

namespace keel {
namespace {

// These three take a mask with three values for each pixel, and the last two leave it with one.
bool has_equal_channels(const StoredMask& mask) {
  for (std::size_t i = 0; i < mask.values.size(); i += 3) {
    if (mask.values[i] != mask.values[i + 1] || mask.values[i] != mask.values[i + 2]) return false;
  }
  return true;
}

void keep_brightest_channel(StoredMask& mask) {
  std::vector<std::uint16_t>& values = mask.values;
  for (std::size_t i = 0; i < values.size(); i += 3) {
    values[i / 3] = std::max({values[i], values[i + 1], values[i + 2]});
  }
  values.resize(values.size() / 3);
  mask.kind = StoredMask::Kind::grey;
}

void number_colours(StoredMask& mask) {
  constexpr std::size_t kMaxColours = 65536;
  const unsigned excess_bits = mask.most > 255 ? 8 : 0;
  std::vector<std::uint16_t>& values = mask.values;
  std::unordered_map<Rgb, std::uint16_t> numbers;
  auto last = numbers.end();
  for (std::size_t i = 0; i < values.size(); i += 3) {
    const Rgb colour = to_rgb(values[i] >> excess_bits, values[i + 1] >> excess_bits,
                              values[i + 2] >> excess_bits);
    if (last == numbers.end() || last->first != colour) {
      last = numbers.try_emplace(colour, static_cast<std::uint16_t>(numbers.size())).first;
      if (numbers.size() > kMaxColours) {
        throw InputError("it has more than {} colours, so it is a photograph and not a mask",
                         kMaxColours);
      }
      if (numbers.size() > mask.colours.size()) mask.colours.push_back(colour);
    }
    values[i / 3] = last->second;
  }
  values.resize(values.size() / 3);
  mask.most = std::ssize(mask.colours) - 1;
}

template <class Value>
StoredMask from_bgr(const at::Tensor& image) {
  StoredMask mask{.kind = StoredMask::Kind::coloured,
                  .size = size_of(image),
                  .values = std::vector<std::uint16_t>(image.numel()),
                  .most = std::numeric_limits<Value>::max()};
  const auto* in = static_cast<const Value*>(image.const_data_ptr());
  for (std::size_t i = 0; i < mask.values.size(); i += 3) {
    std::reverse_copy(in + i, in + i + 3, &mask.values[i]);
  }
  return mask;
}

StoredMask decode_values(std::string_view bytes) {
  const std::string_view format = image_format(bytes);
  if (format == "PNG") return decode_png_values(bytes);
  const at::Tensor image =
      format == "JPEG" ? decode_jpeg(bytes, false).pixels : decode_unscaled_with_opencv(bytes);
  StoredMask mask =
      image.element_size() == 1 ? from_bgr<std::uint8_t>(image) : from_bgr<std::uint16_t>(image);
  mask.is_lossy =
      format == "JPEG" || (format == "WebP" && bytes.find("VP8L") == std::string_view::npos);
  return mask;
}

}  // namespace

int StoredMask::brightness(std::int64_t value) const {
  if (kind == Kind::grey) return static_cast<int>(divide_up(value * 255, most));
  const Rgb colour = colours[value];
  return static_cast<int>(std::max({colour >> 16U, colour >> 8U & 255U, colour & 255U}));
}

StoredMask decode_mask(std::string_view bytes) {
  StoredMask mask = decode_values(bytes);
  if (mask.kind != StoredMask::Kind::coloured) return mask;
  if (mask.is_lossy || (mask.most > 255 && has_equal_channels(mask))) {
    keep_brightest_channel(mask);
  } else {
    number_colours(mask);
  }
  return mask;
}

}  // namespace keel
