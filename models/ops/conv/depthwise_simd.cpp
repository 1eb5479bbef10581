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

void gather(const Operands& operands, std::span<const Tap> taps, float* out) {
  constexpr std::int64_t kSums = 4;  // So many at a time hide the latency of each one's additions.
  const auto [pixels, factors, channels] = operands;
  std::int64_t c = 0;
  for (; c + kSums * kLanes <= channels; c += kSums * kLanes) {
    std::array<Vector, kSums> sums;
    sums.fill(all(0));
    for (const Tap& tap : taps) {
      HWY_UNROLL(4)
      for (std::int64_t i = 0; i < kSums; ++i) {
        const std::int64_t at = c + i * kLanes;
        sums[i] =
            hn::MulAdd(load(pixels + tap.pixel + at), load(factors + tap.weight + at), sums[i]);
      }
    }
    HWY_UNROLL(4)
    for (std::int64_t i = 0; i < kSums; ++i) store(sums[i], out + c + i * kLanes);
  }
  for (; c < channels; c += kLanes) {
    Vector sum = all(0);
    for (const Tap& tap : taps) {
      sum = hn::MulAdd(load(pixels + tap.pixel + c, channels - c),
                       load(factors + tap.weight + c, channels - c), sum);
    }
    store(sum, out + c, channels - c);
  }
}

// The sums of `kTaps` taps from `first` on stay in registers, for `count` channels.
template <std::int64_t kTaps>
HWY_INLINE void add_taps(const Slide slide, std::int64_t first, std::int64_t count, const float* x,
                         const float* dy, float* out) {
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

HWY_INLINE void add_all_taps(const Slide& slide, std::int64_t count, const float* x,
                             const float* dy, float* out) {
  std::int64_t tap = 0;
  for (; tap + 7 <= slide.taps; tap += 7) add_taps<7>(slide, tap, count, x, dy, out);
  for (; tap + 5 <= slide.taps; tap += 5) add_taps<5>(slide, tap, count, x, dy, out);
  for (; tap + 3 <= slide.taps; tap += 3) add_taps<3>(slide, tap, count, x, dy, out);
  for (; tap < slide.taps; ++tap) add_taps<1>(slide, tap, count, x, dy, out);
}

void add_row_products(const Slide& slide, const float* x, const float* dy, float* sums) {
  std::int64_t c = 0;
  for (; c + kLanes <= slide.channels; c += kLanes)
    add_all_taps(slide, kLanes, x + c, dy + c, sums + c);
  if (c < slide.channels) add_all_taps(slide, slide.channels - c, x + c, dy + c, sums + c);
}

}  // namespace
}  // namespace keel::depthwise_simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::depthwise_simd {

HWY_EXPORT(gather);
HWY_EXPORT(add_row_products);

void gather(const Operands& operands, std::span<const Tap> taps, float* out) {
  HWY_DYNAMIC_DISPATCH(gather)(operands, taps, out);
}

void add_row_products(const Slide& slide, const float* x, const float* dy, float* sums) {
  HWY_DYNAMIC_DISPATCH(add_row_products)(slide, x, dy, sums);
}

}  // namespace keel::depthwise_simd
#endif
