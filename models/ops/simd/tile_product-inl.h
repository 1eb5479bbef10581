// The innermost step of a matrix product: a tile of the result that stays in registers. Like
// lanes-inl.h, which comes before it, this is included once for each instruction set.
#include <array>
#include <cstdint>
#include <type_traits>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace keel::simd::HWY_NAMESPACE {

/// A tile takes three quarters of the vector registers.
inline constexpr std::int64_t kTileRows = HWY_ARCH_X86 && kLanes < 16 ? 4 : 8;
inline constexpr std::int64_t kTileColumns = 3 * kLanes;

/// result[i][j] is the sum over k of left[i * left_row + k * left_step] * right[k * right_step +
/// j].
struct TileProduct {
  const float* left;
  std::int64_t left_row;
  std::int64_t left_step;
  const float* right;
  std::int64_t right_step;
  float* result;
  std::int64_t result_row;
  std::int64_t depth;
  /// Whether the sums are added to what the result holds.
  bool adds;
};

/// With `Term` of `Bf16`, each float of the operands holds two terms in bf16, and this adds both
/// products.
template <class Term>
HWY_INLINE Vector add_product(Vector left, Vector right, Vector sum) {
  if constexpr (std::is_same_v<Term, float>) {
    return hn::MulAdd(left, right, sum);
  } else {
    const hn::Repartition<Bf16, Floats> pairs;
    Vector rest = all(0);
    sum = hn::ReorderWidenMulAccumulate(Floats(), hn::BitCast(pairs, left),
                                        hn::BitCast(pairs, right), sum, rest);
    return hn::RearrangeToOddPlusEven(sum, rest);
  }
}

template <class Term, std::int64_t kVectors>
HWY_INLINE void multiply_vectors(const TileProduct& tile, const auto& meanwhile) {
  std::array<Vector, kTileRows * kVectors> sums;
  HWY_UNROLL(24)
  for (Vector& sum : sums) sum = all(0);
  const float* left = tile.left;
  const float* right = tile.right;
  for (std::int64_t k = 0; k < tile.depth; ++k, left += tile.left_step, right += tile.right_step) {
    meanwhile(k);
    std::array<Vector, kVectors> row;
    HWY_UNROLL(3)
    for (std::int64_t j = 0; j < kVectors; ++j) row[j] = load(right + j * kLanes);
    HWY_UNROLL(8)
    for (std::int64_t i = 0; i < kTileRows; ++i) {
      const Vector factor = all(left[i * tile.left_row]);
      HWY_UNROLL(3)
      for (std::int64_t j = 0; j < kVectors; ++j)
        sums[i * kVectors + j] = add_product<Term>(factor, row[j], sums[i * kVectors + j]);
    }
  }
  HWY_UNROLL(24)
  for (std::int64_t i = 0; i < kTileRows * kVectors; ++i) {
    float* to = tile.result + i / kVectors * tile.result_row + i % kVectors * kLanes;
    store(tile.adds ? hn::Add(load(to), sums[i]) : sums[i], to);
  }
}

/// Computes `kTileRows` rows, and as many whole vectors as cover `columns`, up to `kTileColumns`.
/// It calls `meanwhile(k)` at each step, for work that can hide behind the arithmetic.
template <class Term = float>
HWY_INLINE void multiply_tile(const TileProduct& tile, std::int64_t columns,
                              const auto& meanwhile) {
  if (columns > 2 * kLanes) {
    multiply_vectors<Term, 3>(tile, meanwhile);
  } else if (columns > kLanes) {
    multiply_vectors<Term, 2>(tile, meanwhile);
  } else {
    multiply_vectors<Term, 1>(tile, meanwhile);
  }
}

}  // namespace keel::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
