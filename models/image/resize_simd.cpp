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

// Blends the columns of one row after another. Each old value is paired with the one a pixel to its
// right, so that a shuffle of the pairs and one multiply-add give a vector of new values.
class RowStretcher {
 public:
  explicit RowStretcher(const Task<LinearTaps>& task)
      : row_values_(task.row_values),
        channels_(task.channels),
        row_(row_values_ + channels_ + lanes()),
        pairs_(row_values_ + 2 * lanes()) {
    std::vector<std::int32_t> sources;
    for (const auto& [offsets, weights] : task.columns) {
      for (std::int64_t c = 0; c < channels_; ++c) {
        sources.push_back(static_cast<std::int32_t>(offsets[0] + c));
        weights_.insert(weights_.end(), weights.begin(), weights.end());
      }
    }
    weights_.resize(weights_.size() + 2 * lanes());
    for (std::int64_t to = 0; to < std::ssize(sources);) to += add_run(sources, to);
  }

  // The new row has 7 bits after the point. Up to a vector is written past its end.
  void stretch(const std::uint8_t* row, std::int16_t* out) {
    pair_up(row);
    constexpr hn::Repartition<std::int16_t, Words> kHalves;
    constexpr hn::Rebind<std::int16_t, Words> kShorts;
    const std::int32_t* const pairs = pairs_.data();
    const std::int16_t* const weights = weights_.data();
    const std::int32_t* picks = picks_.data();
    for (const auto [from, to] : runs_) {
      const auto picked = hn::TwoTablesLookupLanes(kWords, hn::LoadU(kWords, pairs + from),
                                                   hn::LoadU(kWords, pairs + from + lanes()),
                                                   hn::SetTableIndices(kWords, picks));
      const auto sums = hn::WidenMulPairwiseAdd(kWords, hn::BitCast(kHalves, picked),
                                                hn::LoadU(kHalves, weights + 2 * to));
      hn::StoreU(hn::DemoteTo(kShorts, hn::ShiftRight<4>(sums)), kShorts, out + to);
      picks += lanes();
    }
  }

 private:
  using Words = hn::ScalableTag<std::int32_t>;
  static constexpr Words kWords{};
  static std::int64_t lanes() { return static_cast<std::int64_t>(hn::Lanes(kWords)); }

  // The new values from `to` on that are made of the two vectors of pairs at `from`.
  struct Run {
    std::int64_t from;
    std::int64_t to;
  };

  // Returns how many values the run makes.
  std::int64_t add_run(std::span<const std::int32_t> sources, std::int64_t to) {
    std::int32_t low = sources[to];
    std::int32_t high = low;
    std::int64_t count = 1;
    for (; count < std::min(lanes(), std::ssize(sources) - to); ++count) {
      const std::int32_t source = sources[to + count];
      if (std::max(high, source) - std::min(low, source) >= 2 * lanes()) break;
      low = std::min(low, source);
      high = std::max(high, source);
    }
    runs_.push_back({low, to});
    for (std::int64_t i = 0; i < lanes(); ++i)
      picks_.push_back(i < count ? sources[to + i] - low : 0);
    return count;
  }

  void pair_up(const std::uint8_t* row) {
    constexpr hn::Rebind<std::uint8_t, Words> kBytes;
    std::ranges::copy_n(row, row_values_, row_.begin());
    const std::uint8_t* const left = row_.data();
    const std::uint8_t* const right = left + channels_;
    std::int32_t* const pairs = pairs_.data();
    for (std::int64_t i = 0, end = row_values_; i < end; i += lanes()) {
      const auto own = hn::PromoteTo(kWords, hn::LoadU(kBytes, left + i));
      const auto next = hn::PromoteTo(kWords, hn::LoadU(kBytes, right + i));
      hn::StoreU(hn::Or(own, hn::ShiftLeft<16>(next)), kWords, pairs + i);
    }
  }

  std::int64_t row_values_;
  std::int64_t channels_;
  std::vector<std::uint8_t> row_;  // A copy, which can be read past its end.
  std::vector<std::int32_t> pairs_;
  std::vector<Run> runs_;
  std::vector<std::int32_t> picks_;    // A vector for each run.
  std::vector<std::int16_t> weights_;  // Two for each new value.
};

void linear(const Task<LinearTaps>& task, std::uint8_t* out) {
  constexpr hn::ScalableTag<std::int16_t> kShorts;
  constexpr hn::Rebind<std::uint8_t, decltype(kShorts)> kBytes;
  const std::size_t lanes = hn::Lanes(kShorts);
  const std::size_t new_values = task.columns.size() * task.channels;
  struct Stretched {
    std::vector<std::int16_t> values;
    std::int64_t offset = -1;
  };
  Stretched upper{std::vector<std::int16_t>(new_values + lanes)};
  Stretched lower = upper;
  RowStretcher stretcher(task);
  const auto fill = [&](Stretched& row, std::int64_t offset) {
    if (std::exchange(row.offset, offset) != offset)
      stretcher.stretch(task.image + offset, row.values.data());
  };
  for (const auto& [offsets, weights] : task.rows) {
    if (lower.offset == offsets[0]) std::swap(upper, lower);
    fill(upper, offsets[0]);
    fill(lower, offsets[1]);
    const auto upper_weight = hn::Set(kShorts, weights[0]);
    const auto lower_weight = hn::Set(kShorts, weights[1]);
    const std::int16_t* const above = upper.values.data();
    const std::int16_t* const below = lower.values.data();
    const auto blend = [&](std::size_t i) HWY_ATTR {
      const auto sum = hn::Add(hn::MulHigh(hn::LoadU(kShorts, above + i), upper_weight),
                               hn::MulHigh(hn::LoadU(kShorts, below + i), lower_weight));
      return hn::DemoteTo(kBytes, hn::ShiftRight<2>(hn::Add(sum, hn::Set(kShorts, 2))));
    };
    std::size_t i = 0;
    for (; i + lanes <= new_values; i += lanes) hn::StoreU(blend(i), kBytes, out + i);
    hn::StoreN(blend(i), kBytes, out + i, new_values - i);
    out += new_values;
  }
}

void reverse(const std::uint8_t* in, std::int64_t count, std::uint8_t* out) {
  constexpr hn::CappedTag<std::uint8_t, 32> kBytes;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(kBytes));
  for (; count >= lanes; count -= lanes, out += 3 * lanes) {
    hn::Vec<decltype(kBytes)> first;
    hn::Vec<decltype(kBytes)> second;
    hn::Vec<decltype(kBytes)> third;
    hn::LoadInterleaved3(kBytes, in + 3 * (count - lanes), first, second, third);
    hn::StoreInterleaved3(hn::Reverse(kBytes, first), hn::Reverse(kBytes, second),
                          hn::Reverse(kBytes, third), kBytes, out);
  }
  while (count-- > 0) out = std::copy_n(in + 3 * count, 3, out);
}

}  // namespace
}  // namespace keel::resize_simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::resize_simd {

HWY_EXPORT(linear);
HWY_EXPORT(cubic);
HWY_EXPORT(reverse);

void interpolate(const Task<LinearTaps>& task, std::uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(linear)(task, out);
}

void interpolate(const Task<CubicTaps>& task, std::uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(cubic)(task, out);
}

void reverse_pixels(const std::uint8_t* in, std::int64_t count, std::uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(reverse)(in, count, out);
}

}  // namespace keel::resize_simd
#endif
