// Arithmetic on vectors of float32. A *_simd.cpp file includes this after Highway, once for each
// instruction set, so it has no guard.
#include <algorithm>
#include <array>
#include <cstdint>
#include <numbers>

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include "models/ops/activation_kind.h"

HWY_BEFORE_NAMESPACE();
namespace keel::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, 16>;
using Vector = hn::Vec<Floats>;
inline constexpr std::int64_t kLanes = hn::MaxLanes(Floats());

constexpr std::int64_t round_up(std::int64_t count, std::int64_t multiple) {
  return (count + multiple - 1) / multiple * multiple;
}

HWY_INLINE Vector all(float value) { return hn::Set(Floats(), value); }
HWY_INLINE Vector load(const float* from) { return hn::LoadU(Floats(), from); }
HWY_INLINE void store(Vector values, float* to) { hn::StoreU(values, Floats(), to); }

/// These two touch at most `count` values, which is positive. The other lanes load as zeros.
HWY_INLINE Vector load(const float* from, std::int64_t count) {
  return count >= kLanes ? load(from) : hn::LoadN(Floats(), from, count);
}
HWY_INLINE void store(Vector values, float* to, std::int64_t count) {
  count >= kLanes ? store(values, to) : hn::StoreN(values, Floats(), to, count);
}

/// The same for memory in bf16.
using Bf16 = hwy::bfloat16_t;
HWY_INLINE Vector load(const Bf16* from, std::int64_t count = kLanes) {
  const hn::Rebind<Bf16, Floats> tag;
  return hn::PromoteTo(Floats(),
                       count >= kLanes ? hn::LoadU(tag, from) : hn::LoadN(tag, from, count));
}
HWY_INLINE void store(Vector values, Bf16* to, std::int64_t count = kLanes) {
  const hn::Rebind<Bf16, Floats> tag;
  const auto narrow = hn::DemoteTo(tag, values);
  count >= kLanes ? hn::StoreU(narrow, tag, to) : hn::StoreN(narrow, tag, to, count);
}

/// Adds to at most `count` sums in memory.
HWY_INLINE void accumulate(Vector values, float* sums, std::int64_t count) {
  store(hn::Add(load(sums, count), values), sums, count);
}

/// Calls `visit` with a value of the type that a tensor's memory has.
HWY_INLINE void with_type(bool bf16, const auto& visit) { bf16 ? visit(Bf16()) : visit(0.0F); }

/// Calls `visit(start, count)` for each vector of `length` values. Only the last call's count is
/// not a constant.
template <std::int64_t kStep = kLanes>
HWY_INLINE void for_each_vector(std::int64_t length, const auto& visit) {
  std::int64_t i = 0;
  for (; i + kStep <= length; i += kStep) visit(i, kStep);
  if (i < length) visit(i, length - i);
}

HWY_INLINE void copy(const auto* from, std::int64_t length, auto* to) {
  for_each_vector(length, [=](std::int64_t i, std::int64_t count)
                              HWY_ATTR { store(load(from + i, count), to + i, count); });
}

/// Transposes a square of values.
HWY_INLINE void transpose(std::array<Vector, kLanes>& rows) {
  HWY_UNROLL(4)
  for (std::int64_t round = 1; round < kLanes; round *= 2) {
    const std::array<Vector, kLanes> old = rows;
    HWY_UNROLL(8)
    for (std::int64_t i = 0; i < kLanes / 2; ++i) {
      rows[2 * i] = hn::InterleaveWholeLower(Floats(), old[i], old[i + kLanes / 2]);
      rows[2 * i + 1] = hn::InterleaveWholeUpper(Floats(), old[i], old[i + kLanes / 2]);
    }
  }
}

/// exp(x) for x <= 0, and NaN for NaN. Below 2e-22 it gives 0, since products of such values would
/// be denormal, and a hundred times as slow.
HWY_INLINE Vector decay(Vector x) {
  const Vector least = all(-50);
  const Vector power = hn::IfThenZeroElse(hn::Lt(x, least), hn::Exp(Floats(), hn::Max(x, least)));
  return hn::IfThenElse(hn::IsNaN(x), x, power);
}

/// Zero where `x` is not positive. NaN lets the value pass, as it does in ATen's ReLU.
HWY_INLINE Vector gate(Vector x, Vector values) {
  return hn::IfThenZeroElse(hn::Le(x, all(0)), values);
}

HWY_INLINE Vector sigmoid(Vector x) {
  const Vector small = decay(hn::Neg(hn::Abs(x)));
  return hn::Div(hn::IfThenElse(hn::Gt(x, all(0)), all(1), small), hn::Add(all(1), small));
}

/// An activation's value and derivative. The compiler drops whichever is not used.
struct Activated {
  Vector value;
  Vector slope;
};

// The normal distribution's tail is Abramowitz and Stegun's 7.1.26, which is within 1e-7.
HWY_INLINE Activated gelu(Vector x) {
  constexpr float kRootHalf = std::numbers::sqrt2_v<float> / 2;
  const Vector bell = decay(hn::Mul(hn::Mul(x, x), all(-0.5)));
  const Vector t = hn::Div(all(1), hn::MulAdd(hn::Abs(x), all(0.3275911F * kRootHalf), all(1)));
  Vector sum = all(1.061405429F / 2);
  for (const float factor : {-1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F})
    sum = hn::MulAdd(sum, t, all(factor / 2));
  const Vector tail = hn::Mul(hn::Mul(sum, t), bell);
  const Vector below = hn::IfThenElse(hn::Gt(x, all(0)), hn::Sub(all(1), tail), tail);
  const Vector density = hn::Mul(bell, all(std::numbers::inv_sqrtpi_v<float> * kRootHalf));
  return {hn::Mul(x, below), hn::MulAdd(x, density, below)};
}

// x, limited to [0, top].
HWY_INLINE Activated ramp(Vector x, float top) {
  const auto is_over = hn::Ge(x, all(top));
  return {hn::IfThenElse(is_over, all(top), gate(x, x)),
          hn::IfThenZeroElse(is_over, gate(x, all(1)))};
}

/// For an activation that `has_simd_form`.
HWY_INLINE Activated activate(Vector x, Activation activation) {
  switch (activation) {
    case Activation::relu:
      return {gate(x, x), gate(x, all(1))};
    case Activation::relu6:
      return ramp(x, 6);
    case Activation::hardswish: {
      const auto [share, rise] = ramp(hn::MulAdd(x, all(1.0F / 6), all(0.5)), 1);
      return {hn::Mul(x, share), hn::MulAdd(hn::Mul(x, all(1.0F / 6)), rise, share)};
    }
    case Activation::silu: {
      const Vector share = sigmoid(x);
      const Vector value = hn::Mul(x, share);
      return {value, hn::MulAdd(value, hn::Sub(all(1), share), share)};
    }
    case Activation::gelu:
      return gelu(x);
    default:
      return {x, all(1)};
  }
}

}  // namespace keel::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
