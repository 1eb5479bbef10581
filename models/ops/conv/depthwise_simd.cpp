#include "models/ops/conv/depthwise_simd.h"

#include <array>

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "models/ops/conv/depthwise_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "models/ops/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace keel::depthwise_simd::HWY_NAMESPACE {
namespace {

using namespace simd::HWY_NAMESPACE;

template <class Value>
HWY_INLINE void sum_taps(const Value* pixels, const float* factors, std::int64_t channels,
                         std::span<const Tap> taps, Value* out) {
  constexpr std::int64_t kSums = 4;  // So many at a time hide the latency of each one's additions.
  std::int64_t c = 0;
  for (; c + kSums * kLanes <= channels; c += kSums * kLanes) {
    std::array<Vector, kSums> sums;
    sums.fill(all(0));
    for (const Tap& tap : taps) {
      HWY_UNROLL(4)
      for (std::int64_t i = 0; i < kSums; ++i) {
        const std::int64_t at = c + i * kLanes;
        sums[i] = hn::MulAdd(load(pixels + tap.pixel + at),
                             load(factors + tap.number * channels + at), sums[i]);
      }
    }
    HWY_UNROLL(4)
    for (std::int64_t i = 0; i < kSums; ++i) store(sums[i], out + c + i * kLanes);
  }
  for (; c < channels; c += kLanes) {
    Vector sum = all(0);
    for (const Tap& tap : taps) {
      sum = hn::MulAdd(load(pixels + tap.pixel + c, channels - c),
                       load(factors + tap.number * channels + c, channels - c), sum);
    }
    store(sum, out + c, channels - c);
  }
}

void gather(const Maps& maps, std::int64_t offset, std::span<const Tap> taps,
            const float* factors) {
  with_type(maps.bf16, [&]<class Value>(Value) HWY_ATTR {
    sum_taps(static_cast<const Value*>(maps.from), factors, maps.channels, taps,
             static_cast<Value*>(maps.to) + offset);
  });
}

using Numbers = hn::RebindToSigned<Floats>;
using Bytes = hn::Rebind<std::uint8_t, Floats>;

HWY_INLINE auto number_of(const Tap& tap) {
  return hn::Set(Numbers(), static_cast<std::int32_t>(tap.number));
}

// Calls `visit(from, to, c, count)` for each vector of a pixel's channels.
HWY_INLINE void for_channels(const Maps maps, std::int64_t offset, const auto& visit) {
  with_type(maps.bf16, [&]<class Value>(Value) HWY_ATTR {
    for_each_vector(maps.channels, [&](std::int64_t c, std::int64_t count) HWY_ATTR {
      visit(static_cast<const Value*>(maps.from), static_cast<Value*>(maps.to) + offset, c, count);
    });
  });
}

HWY_FLATTEN void take_largest(const Maps& maps, std::int64_t offset, std::span<const Tap> taps,
                              std::uint8_t* winners) {
  for_channels(maps, offset,
               [=](const auto* from, auto* to, std::int64_t c, std::int64_t count) HWY_ATTR {
                 Vector most = load(from + taps.front().pixel + c, count);
                 auto winner = number_of(taps.front());
                 for (const Tap& tap : taps.subspan(1)) {
                   const Vector value = load(from + tap.pixel + c, count);
                   const auto wins = hn::Or(hn::Gt(value, most), hn::IsNaN(value));
                   most = hn::IfThenElse(wins, value, most);
                   winner = hn::IfThenElse(hn::RebindMask(Numbers(), wins), number_of(tap), winner);
                 }
                 store(most, to + c, count);
                 if (winners)
                   hn::StoreN(hn::DemoteTo(Bytes(), winner), Bytes(), winners + offset + c, count);
               });
}

HWY_FLATTEN void gather_winnings(const Maps& maps, std::int64_t offset, std::span<const Tap> taps,
                                 const std::uint8_t* winners) {
  for_channels(maps, offset,
               [=](const auto* from, auto* to, std::int64_t c, std::int64_t count) HWY_ATTR {
                 Vector sum = all(0);
                 for (const Tap& tap : taps) {
                   const auto winner =
                       hn::PromoteTo(Numbers(), hn::LoadN(Bytes(), winners + tap.pixel + c, count));
                   const auto won = hn::RebindMask(Floats(), hn::Eq(winner, number_of(tap)));
                   sum = hn::MaskedAddOr(sum, won, sum, load(from + tap.pixel + c, count));
                 }
                 store(sum, to + c, count);
               });
}

// The sums of `kTaps` taps from `first` on stay in registers, for `count` channels.
template <std::int64_t kTaps>
HWY_INLINE void add_taps(const Slide slide, std::int64_t first, std::int64_t count, const auto* x,
                         const auto* dy, float* out) {
  std::array<Vector, kTaps> sums;
  sums.fill(all(0));
  const std::int64_t channels = slide.channels;
  std::int64_t start = first * slide.dilation - slide.padding;
  for (std::int64_t i = 0; i < slide.output_width; ++i, start += slide.stride) {
    // Hardware prefetchers do not follow this walk, so it asks for the rows that come next.
    __builtin_prefetch(dy + (i + slide.output_width) * channels, 0, 2);
    __builtin_prefetch(x + (i * slide.stride + slide.input_width) * channels, 0, 2);
    const Vector gradient = load(dy + i * channels, count);
    HWY_UNROLL(7)
    for (std::int64_t tap = 0; tap < kTaps; ++tap) {
      const std::int64_t at = start + tap * slide.dilation;
      if (at >= 0 && at < slide.input_width)
        sums[tap] = hn::MulAdd(load(x + at * channels, count), gradient, sums[tap]);
    }
  }
  HWY_UNROLL(7)
  for (std::int64_t tap = 0; tap < kTaps; ++tap) {
    float* to = out + (first + tap) * channels;
    store(hn::Add(load(to, count), sums[tap]), to, count);
  }
}

HWY_INLINE void add_all_taps(const Slide& slide, std::int64_t count, const auto* x, const auto* dy,
                             float* out) {
  std::int64_t tap = 0;
  for (; tap + 7 <= slide.taps; tap += 7) add_taps<7>(slide, tap, count, x, dy, out);
  for (; tap + 5 <= slide.taps; tap += 5) add_taps<5>(slide, tap, count, x, dy, out);
  for (; tap + 3 <= slide.taps; tap += 3) add_taps<3>(slide, tap, count, x, dy, out);
  for (; tap < slide.taps; ++tap) add_taps<1>(slide, tap, count, x, dy, out);
}

HWY_FLATTEN void add_row_products(const Slide& slide, const void* x, const void* dy, float* sums) {
  with_type(slide.bf16, [&]<class Value>(Value) HWY_ATTR {
    const auto* pixels = static_cast<const Value*>(x);
    const auto* gradients = static_cast<const Value*>(dy);
    for_each_vector(slide.channels, [&](std::int64_t c, std::int64_t count) HWY_ATTR {
      add_all_taps(slide, count, pixels + c, gradients + c, sums + c);
    });
  });
}

}  // namespace
}  // namespace keel::depthwise_simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::depthwise_simd {

HWY_EXPORT(gather);
HWY_EXPORT(take_largest);
HWY_EXPORT(gather_winnings);
HWY_EXPORT(add_row_products);

void gather(const Maps& maps, std::int64_t offset, std::span<const Tap> taps,
            const float* factors) {
  HWY_DYNAMIC_DISPATCH(gather)(maps, offset, taps, factors);
}

void take_largest(const Maps& maps, std::int64_t offset, std::span<const Tap> taps,
                  std::uint8_t* winners) {
  HWY_DYNAMIC_DISPATCH(take_largest)(maps, offset, taps, winners);
}

void gather_winnings(const Maps& maps, std::int64_t offset, std::span<const Tap> taps,
                     const std::uint8_t* winners) {
  HWY_DYNAMIC_DISPATCH(gather_winnings)(maps, offset, taps, winners);
}

void add_row_products(const Slide& slide, const void* x, const void* dy, float* sums) {
  HWY_DYNAMIC_DISPATCH(add_row_products)(slide, x, dy, sums);
}

}  // namespace keel::depthwise_simd
#endif
