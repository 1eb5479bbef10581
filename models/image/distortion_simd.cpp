#include "models/image/distortion_simd.h"

#include <algorithm>
#include <array>

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "models/image/distortion_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace keel::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, 16>;
using Bytes = hn::Rebind<std::uint8_t, Floats>;
using Words = hn::RebindToSigned<Floats>;
// One channel of several pixels. Floats hold every integer that the steps make.
using Vector = hn::Vec<Floats>;

HWY_INLINE Vector all(float value) { return hn::Set(Floats(), value); }

HWY_INLINE Vector to_level(Vector x) { return hn::Floor(hn::Clamp(x, all(0), all(255))); }

// Brings `x` from up to a period outside [0, period) into it.
HWY_INLINE Vector wrap(Vector x, float period) {
  x = hn::IfThenElse(hn::Lt(x, all(0)), hn::Add(x, all(period)), x);
  return hn::IfThenElse(hn::Ge(x, all(period)), hn::Sub(x, all(period)), x);
}

// scale * part / whole, by a reciprocal that is rounded to twelve binary places.
HWY_INLINE Vector share(float scale, Vector part, Vector whole) {
  const Vector unit = hn::Round(hn::Div(all(scale * 4096), hn::Max(whole, all(1))));
  return hn::Floor(hn::MulAdd(hn::Mul(part, unit), all(1.0F / 4096), all(0.5F)));
}

HWY_INLINE void adjust_hsv(Vector& blue, Vector& green, Vector& red, float factor,
                           const HsvShift& shift) {
  const Vector value = hn::Max(hn::Max(blue, green), red);
  const Vector chroma = hn::Sub(value, hn::Min(hn::Min(blue, green), red));
  Vector hue = hn::MulAdd(chroma, all(4), hn::Sub(red, green));
  hue = hn::IfThenElse(hn::Eq(value, green), hn::MulAdd(chroma, all(2), hn::Sub(blue, red)), hue);
  hue = hn::IfThenElse(hn::Eq(value, red), hn::Sub(green, blue), hue);
  hue = wrap(hn::Add(wrap(share(30, hue, chroma), 180), all(shift.hue)), 180);
  const Vector saturation =
      to_level(hn::MulAdd(share(255, chroma, value), all(factor), all(shift.saturation)));

  const Vector sixths = hn::Mul(hue, all(6.0F / 180));
  const Vector sector = hn::Floor(sixths);
  const Vector within = hn::Sub(sixths, sector);
  const Vector top = hn::Mul(to_level(hn::Add(value, all(shift.value))), all(1.0F / 255));
  const Vector depth = hn::Mul(saturation, all(1.0F / 255));
  const auto channel = [&](float lead) HWY_ATTR {
    const Vector own = wrap(hn::Add(sector, all(lead)), 6);
    const Vector slope = hn::Min(hn::Add(own, within), hn::Sub(hn::Sub(all(4), own), within));
    const Vector kept = hn::NegMulAdd(depth, hn::Clamp(slope, all(0), all(1)), all(1));
    return hn::Floor(hn::Mul(hn::Mul(top, kept), all(255)));
  };
  blue = channel(1);
  green = channel(3);
  red = channel(5);
}

void distort_vector(const ByteDistortion& how, const std::uint8_t* in, std::uint8_t* out) {
  const auto start = [&](hn::Vec<Bytes> bytes) HWY_ATTR {
    const Vector level = hn::ConvertTo(Floats(), hn::PromoteTo(Words(), bytes));
    const Vector lit = to_level(hn::Add(level, all(how.brightness)));
    return to_level(hn::Mul(lit, all(how.contrast_before)));
  };
  const auto finish = [&](Vector level) HWY_ATTR {
    const Vector last = hn::Mul(level, all(how.contrast_after));
    return hn::DemoteTo(Bytes(), hn::ConvertTo(Words(), last));
  };
  hn::Vec<Bytes> first;
  hn::Vec<Bytes> second;
  hn::Vec<Bytes> third;
  hn::LoadInterleaved3(Bytes(), in, first, second, third);
  Vector blue = start(first);
  Vector green = start(second);
  Vector red = start(third);
  if (how.saturation) adjust_hsv(blue, green, red, *how.saturation, {});
  if (how.shift) adjust_hsv(blue, green, red, 1, *how.shift);
  hn::StoreInterleaved3(finish(blue), finish(green), finish(red), Bytes(), out);
}

void distort(const ByteDistortion& how, const std::uint8_t* in, std::uint8_t* out,
             std::int64_t count) {
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(Floats()));
  for (; count >= lanes; count -= lanes, in += 3 * lanes, out += 3 * lanes) {
    distort_vector(how, in, out);
  }
  std::array<std::uint8_t, 3 * hn::MaxLanes(Floats())> rest{};
  std::copy_n(in, 3 * count, rest.data());
  distort_vector(how, rest.data(), rest.data());
  std::copy_n(rest.data(), 3 * count, out);
}

}  // namespace
}  // namespace keel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel {

HWY_EXPORT(distort);

void distort(const ByteDistortion& how, const std::uint8_t* in, std::uint8_t* out,
             std::int64_t count) {
  HWY_DYNAMIC_DISPATCH(distort)(how, in, out, count);
}

}  // namespace keel
#endif
