#include "models/ops/conv/winograd_simd.h"

#include <span>

#include "models/ops/conv/winograd_matrices.h"

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "models/ops/conv/winograd_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "models/ops/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace keel::winograd_simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using simd::HWY_NAMESPACE::Bf16;
using simd::HWY_NAMESPACE::Floats;
using simd::HWY_NAMESPACE::kLanes;
using simd::HWY_NAMESPACE::Vector;
static_assert(kChannelMultiple % kLanes == 0);

constexpr WinogradMatrices<tile_side(true)> kSmall({0, 1, -1});
// These points round better than the customary 1 and 2.
constexpr WinogradMatrices<tile_side(false)> kLarge({0, 0.625, -0.625, 1.5, -1.5});

template <class T>
HWY_INLINE Vector load(const void* cell, std::int64_t channel) {
  return simd::HWY_NAMESPACE::load(static_cast<const T*>(cell) + channel);
}

template <class T>
HWY_INLINE void store(Vector values, void* cell, std::int64_t channel) {
  simd::HWY_NAMESPACE::store(values, static_cast<T*>(cell) + channel);
}

// Once the loops are unrolled the factors are constants, and the branches are gone.
template <std::size_t kCount>
HWY_INLINE Vector combine(const std::array<float, kCount>& factors,
                          const std::array<Vector, kCount>& values) {
  Vector sum = hn::Set(Floats(), -0.0F);  // Unlike +0, the compiler may leave it out of a sum.
  HWY_UNROLL(6)
  for (std::size_t i = 0; i < kCount; ++i) {
    if (factors[i] != 0) sum = hn::MulAdd(hn::Set(Floats(), factors[i]), values[i], sum);
  }
  return sum;
}

constexpr auto kUnchanged = [](Vector values, std::int64_t /*channel*/) HWY_ATTR { return values; };

// to = finish(kMatrix * from * kMatrix').
template <auto kMatrix, class From, class To, class Finish = decltype(kUnchanged)>
HWY_INLINE void transform(const Squares& squares, Finish finish = kUnchanged) {
  constexpr std::size_t kOut = kMatrix.size();
  constexpr std::size_t kIn = kMatrix[0].size();
  for (std::int64_t c = 0; c < squares.channels; c += kLanes) {
    std::array<std::array<Vector, kIn>, kOut> half_done;
    HWY_UNROLL(6)
    for (std::size_t j = 0; j < kIn; ++j) {
      std::array<Vector, kIn> column;
      HWY_UNROLL(6)
      for (std::size_t i = 0; i < kIn; ++i) column[i] = load<From>(squares.from[i * kIn + j], c);
      HWY_UNROLL(6)
      for (std::size_t i = 0; i < kOut; ++i) half_done[i][j] = combine(kMatrix[i], column);
    }
    HWY_UNROLL(6)
    for (std::size_t i = 0; i < kOut; ++i) {
      HWY_UNROLL(6)
      for (std::size_t j = 0; j < kOut; ++j) {
        store<To>(finish(combine(kMatrix[j], half_done[i]), c), squares.to[i * kOut + j], c);
      }
    }
  }
}

void from_patch(const Squares& squares) {
  squares.bf16 ? transform<kSmall.patch_to_points, Bf16, Bf16>(squares)
               : transform<kLarge.patch_to_points, float, float>(squares);
}

void from_kernel(const Squares& squares) {
  squares.bf16 ? transform<kSmall.kernel_to_points, float, Bf16>(squares)
               : transform<kLarge.kernel_to_points, float, float>(squares);
}

void from_tile(const Squares& squares) {
  squares.bf16 ? transform<kSmall.tile_to_points, Bf16, Bf16>(squares)
               : transform<kLarge.tile_to_points, float, float>(squares);
}

// The transform is unrolled, so only ReLU is worth a place within it.
template <class T>
void activate_tile(const Squares& squares, Activation activation) {
  const std::int64_t side = tile_side(squares.bf16);
  for (void* cell : std::span(squares.to).first(side * side)) {
    for (std::int64_t c = 0; c < squares.channels; c += kLanes)
      store<T>(simd::HWY_NAMESPACE::activate(load<T>(cell, c), activation).value, cell, c);
  }
}

void to_tile(const Squares& squares, const float* bias, Activation activation) {
  const bool relu = activation == Activation::relu;
  const auto finish = [=](Vector values, std::int64_t channel) HWY_ATTR {
    if (bias) values = hn::Add(values, load<float>(bias, channel));
    return relu ? simd::HWY_NAMESPACE::gate(values, values) : values;
  };
  squares.bf16 ? transform<transposed(kSmall.tile_to_points), float, Bf16>(squares, finish)
               : transform<transposed(kLarge.tile_to_points), float, float>(squares, finish);
  if (relu || activation == Activation::none) return;
  squares.bf16 ? activate_tile<Bf16>(squares, activation)
               : activate_tile<float>(squares, activation);
}

void to_kernel(const Squares& squares) {
  squares.bf16 ? transform<transposed(kSmall.kernel_to_points), float, float>(squares)
               : transform<transposed(kLarge.kernel_to_points), float, float>(squares);
}

}  // namespace
}  // namespace keel::winograd_simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::winograd_simd {

HWY_EXPORT(from_patch);
HWY_EXPORT(from_kernel);
HWY_EXPORT(from_tile);
HWY_EXPORT(to_tile);
HWY_EXPORT(to_kernel);

void from_patch(const Squares& squares) { HWY_DYNAMIC_DISPATCH(from_patch)(squares); }
void from_kernel(const Squares& squares) { HWY_DYNAMIC_DISPATCH(from_kernel)(squares); }
void from_tile(const Squares& squares) { HWY_DYNAMIC_DISPATCH(from_tile)(squares); }
void to_kernel(const Squares& squares) { HWY_DYNAMIC_DISPATCH(to_kernel)(squares); }

void to_tile(const Squares& squares, const float* bias, Activation activation) {
  HWY_DYNAMIC_DISPATCH(to_tile)(squares, bias, activation);
}

}  // namespace keel::winograd_simd
#endif
