#include "models/ops/conv/depthwise_simd.h"

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "models/ops/conv/depthwise_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace keel::depthwise_simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::ScalableTag<float> kFloats;

void gather(const Operands& operands, std::span<const Tap> taps, float* out) {
  const auto [pixels, factors, channels] = operands;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(kFloats));
  std::int64_t c = 0;
  // Four sums at a time hide the latency of each one's additions.
  for (; c + 4 * lanes <= channels; c += 4 * lanes) {
    auto first = hn::Zero(kFloats);
    auto second = first;
    auto third = first;
    auto fourth = first;
    for (const Tap& tap : taps) {
      const float* x = pixels + tap.pixel + c;
      const float* w = factors + tap.weight + c;
      first = hn::MulAdd(hn::LoadU(kFloats, x), hn::LoadU(kFloats, w), first);
      second = hn::MulAdd(hn::LoadU(kFloats, x + lanes), hn::LoadU(kFloats, w + lanes), second);
      third =
          hn::MulAdd(hn::LoadU(kFloats, x + 2 * lanes), hn::LoadU(kFloats, w + 2 * lanes), third);
      fourth =
          hn::MulAdd(hn::LoadU(kFloats, x + 3 * lanes), hn::LoadU(kFloats, w + 3 * lanes), fourth);
    }
    hn::StoreU(first, kFloats, out + c);
    hn::StoreU(second, kFloats, out + c + lanes);
    hn::StoreU(third, kFloats, out + c + 2 * lanes);
    hn::StoreU(fourth, kFloats, out + c + 3 * lanes);
  }
  for (; c < channels; c += lanes) {
    const auto left = static_cast<std::size_t>(channels - c);
    auto sum = hn::Zero(kFloats);
    for (const Tap& tap : taps) {
      sum = hn::MulAdd(hn::LoadN(kFloats, pixels + tap.pixel + c, left),
                       hn::LoadN(kFloats, factors + tap.weight + c, left), sum);
    }
    hn::StoreN(sum, kFloats, out + c, left);
  }
}

void scatter(const Operands& operands, std::span<const Tap> taps, float* sums) {
  const auto [pixels, factors, channels] = operands;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(kFloats));
  for (const Tap& tap : taps) {
    const float* x = pixels + tap.pixel;
    float* sum = sums + tap.weight;
    std::int64_t c = 0;
    for (; c + lanes <= channels; c += lanes) {
      hn::StoreU(hn::MulAdd(hn::LoadU(kFloats, x + c), hn::LoadU(kFloats, factors + c),
                            hn::LoadU(kFloats, sum + c)),
                 kFloats, sum + c);
    }
    for (; c < channels; ++c) sum[c] += x[c] * factors[c];
  }
}

}  // namespace
}  // namespace keel::depthwise_simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::depthwise_simd {

HWY_EXPORT(gather);
HWY_EXPORT(scatter);

void gather(const Operands& operands, std::span<const Tap> taps, float* out) {
  HWY_DYNAMIC_DISPATCH(gather)(operands, taps, out);
}

void scatter(const Operands& operands, std::span<const Tap> taps, float* sums) {
  HWY_DYNAMIC_DISPATCH(scatter)(operands, taps, sums);
}

}  // namespace keel::depthwise_simd
#endif
