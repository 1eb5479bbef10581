#include "models/image/resize_simd.h"

#include <algorithm>
#include <utility>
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

constexpr int kTaps = 4;

void blend_rows(const std::uint8_t* image, const CubicTaps taps, std::int64_t length, float* out) {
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

void blend_columns(const float* row, std::span<const CubicTaps> columns, std::int64_t channels,
                   std::uint8_t* out) {
  constexpr hn::CappedTag<float, kPixelLanes> kPixel;
  constexpr hn::Rebind<std::uint8_t, decltype(kPixel)> kBytes;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(kPixel));
  // Each group of channels overwrites the spare lanes of those after it, so the first comes last.
  for (std::int64_t c = (channels - 1) / lanes * lanes; c >= 0; c -= lanes) {
    std::uint8_t* pixel = out + c;
    for (const CubicTaps& taps : columns) {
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

void cubic(const Task<CubicTaps>& task, std::uint8_t* out) {
  const std::int64_t new_values = std::ssize(task.columns) * task.channels;
  std::vector<float> old_row(task.row_values + kPixelLanes);
  std::vector<std::uint8_t> new_row(new_values + kPixelLanes);
  for (const CubicTaps& taps : task.rows) {
    blend_rows(task.image, taps, task.row_values, old_row.data());
    blend_columns(old_row.data(), task.columns, task.channels, new_row.data());
    out = std::copy_n(new_row.data(), new_values, out);
  }
}

// The new row has 7 bits after the point.
void stretch_row(const std::uint8_t* row, std::span<const LinearTaps> columns,
                 std::int64_t channels, std::int16_t* out) {
  constexpr hn::CappedTag<std::int32_t, kPixelLanes> kPixel;
  constexpr hn::Rebind<std::uint8_t, decltype(kPixel)> kBytes;
  constexpr hn::Rebind<std::int16_t, decltype(kPixel)> kShorts;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(kPixel));
  for (std::int64_t c = (channels - 1) / lanes * lanes; c >= 0; c -= lanes) {
    std::int16_t* pixel = out + c;
    for (const auto& [offsets, weights] : columns) {
      const auto left = hn::PromoteTo(kPixel, hn::LoadU(kBytes, row + offsets[0] + c));
      const auto right = hn::PromoteTo(kPixel, hn::LoadU(kBytes, row + offsets[1] + c));
      const auto sum = hn::MulAdd(left, hn::Set(kPixel, weights[0]),
                                  hn::Mul(right, hn::Set(kPixel, weights[1])));
      hn::StoreU(hn::DemoteTo(kShorts, hn::ShiftRight<4>(sum)), kShorts, pixel);
      pixel += channels;
    }
  }
}

void linear(const Task<LinearTaps>& task, std::uint8_t* out) {
  constexpr hn::ScalableTag<std::int16_t> kShorts;
  constexpr hn::Rebind<std::uint8_t, decltype(kShorts)> kBytes;
  const std::size_t lanes = hn::Lanes(kShorts);
  const std::size_t new_values = task.columns.size() * task.channels;
  struct Stretched {
    std::vector<std::int16_t> values;
    std::int64_t offset = -1;
  };
  Stretched upper{std::vector<std::int16_t>(new_values + lanes + kPixelLanes)};
  Stretched lower = upper;
  std::vector<std::uint8_t> old_row(task.row_values + kPixelLanes);
  std::vector<std::uint8_t> new_row(new_values + lanes);
  const auto fill = [&](Stretched& row, std::int64_t offset) {
    if (std::exchange(row.offset, offset) == offset) return;
    std::copy_n(task.image + offset, task.row_values, old_row.data());
    stretch_row(old_row.data(), task.columns, task.channels, row.values.data());
  };
  for (const auto& [offsets, weights] : task.rows) {
    if (lower.offset == offsets[0]) std::swap(upper, lower);
    fill(upper, offsets[0]);
    fill(lower, offsets[1]);
    const auto upper_weight = hn::Set(kShorts, weights[0]);
    const auto lower_weight = hn::Set(kShorts, weights[1]);
    for (std::size_t i = 0; i < new_values; i += lanes) {
      const auto sum = hn::Add(hn::MulHigh(hn::LoadU(kShorts, &upper.values[i]), upper_weight),
                               hn::MulHigh(hn::LoadU(kShorts, &lower.values[i]), lower_weight));
      const auto levels = hn::ShiftRight<2>(hn::Add(sum, hn::Set(kShorts, 2)));
      hn::StoreU(hn::DemoteTo(kBytes, levels), kBytes, &new_row[i]);
    }
    out = std::copy_n(new_row.data(), new_values, out);
  }
}

}  // namespace
}  // namespace keel::resize_simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::resize_simd {

HWY_EXPORT(linear);
HWY_EXPORT(cubic);

void interpolate(const Task<LinearTaps>& task, std::uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(linear)(task, out);
}

void interpolate(const Task<CubicTaps>& task, std::uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(cubic)(task, out);
}

}  // namespace keel::resize_simd
#endif
