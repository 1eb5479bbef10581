#include "models/image/resize_simd.h"

#include <algorithm>
#include <vector>

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "models/image/resize_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace keel::resize_simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <int kTaps>
void blend_rows(const std::uint8_t* image, const Taps taps, std::int64_t length, float* out) {
  constexpr hn::ScalableTag<float> kFloats;
  constexpr hn::RebindToSigned<decltype(kFloats)> kWords;
  constexpr hn::Rebind<std::uint8_t, decltype(kFloats)> kBytes;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(kFloats));
  std::int64_t i = 0;
  for (; i + lanes <= length; i += lanes) {
    auto sum = hn::Zero(kFloats);
    for (int tap = 0; tap < kTaps; ++tap) {
      const auto levels = hn::PromoteTo(kWords, hn::LoadU(kBytes, image + taps.offsets[tap] + i));
      sum = hn::MulAdd(hn::ConvertTo(kFloats, levels), hn::Set(kFloats, taps.weights[tap]), sum);
    }
    hn::StoreU(sum, kFloats, out + i);
  }
  for (; i < length; ++i) {
    out[i] = 0;
    for (int tap = 0; tap < kTaps; ++tap) {
      out[i] += static_cast<float>(image[taps.offsets[tap] + i]) * taps.weights[tap];
    }
  }
}

// A pixel's channels are one vector, whose spare lanes reach into the next pixel.
constexpr std::int64_t kPixelLanes = 4;

template <int kTaps>
void blend_columns(const float* row, std::span<const Taps> columns, std::int64_t channels,
                   std::uint8_t* out) {
  constexpr hn::CappedTag<float, kPixelLanes> kPixel;
  constexpr hn::Rebind<std::uint8_t, decltype(kPixel)> kBytes;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(kPixel));
  // Each group of channels overwrites the spare lanes of those after it, so the first comes last.
  for (std::int64_t c = (channels - 1) / lanes * lanes; c >= 0; c -= lanes) {
    std::uint8_t* pixel = out + c;
    for (const Taps& taps : columns) {
      auto sum = hn::Set(kPixel, 0.5F);
      for (int tap = 0; tap < kTaps; ++tap) {
        sum = hn::MulAdd(hn::LoadU(kPixel, row + taps.offsets[tap] + c),
                         hn::Set(kPixel, taps.weights[tap]), sum);
      }
      const auto levels = hn::ConvertInRangeTo(hn::RebindToSigned<decltype(kPixel)>(), sum);
      hn::StoreU(hn::DemoteTo(kBytes, levels), kBytes, pixel);
      pixel += channels;
    }
  }
}

template <int kTaps>
void blend(const Task& task, std::uint8_t* out) {
  const std::int64_t new_values = std::ssize(task.columns) * task.channels;
  std::vector<float> old_row(task.row_values + kPixelLanes);
  std::vector<std::uint8_t> new_row(new_values + kPixelLanes);
  for (const Taps& taps : task.rows) {
    blend_rows<kTaps>(task.image, taps, task.row_values, old_row.data());
    blend_columns<kTaps>(old_row.data(), task.columns, task.channels, new_row.data());
    out = std::copy_n(new_row.data(), new_values, out);
  }
}

void interpolate(const Task& task, std::uint8_t* out) {
  task.cubic ? blend<4>(task, out) : blend<2>(task, out);
}

}  // namespace
}  // namespace keel::resize_simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::resize_simd {

HWY_EXPORT(interpolate);

void interpolate(const Task& task, std::uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(interpolate)(task, out);
}

}  // namespace keel::resize_simd
#endif
