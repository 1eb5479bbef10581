#include "models/ops/resize/argmax_simd.h"

#include <limits>
#include <vector>

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "models/ops/resize/argmax_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "models/ops/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace keel::argmax_simd::HWY_NAMESPACE {
namespace {

using namespace simd::HWY_NAMESPACE;

// The blend of `count` values from each of its places, which lie `stride` apart.
HWY_INLINE Vector mix(const Blend& blend, const float* values, std::int64_t stride,
                      std::int64_t count) {
  Vector sum = all(0);
  HWY_UNROLL(4)
  for (std::size_t i = 0; i < blend.places.size(); ++i)
    sum = hn::MulAdd(all(blend.weights[i]), load(values + blend.places[i] * stride, count), sum);
  return sum;
}

HWY_INLINE std::int64_t best_class(const Blend& column, const float* row, std::int64_t classes) {
  Vector highest = all(-std::numeric_limits<float>::infinity());
  Vector winners = all(0);
  for (std::int64_t c = 0; c < classes; c += kLanes) {
    const Vector logits = mix(column, row + c, classes, kLanes);
    const auto wins = hn::And(hn::Gt(logits, highest), hn::FirstN(Floats(), classes - c));
    highest = hn::IfThenElse(wins, logits, highest);
    winners = hn::IfThenElse(wins, hn::Iota(Floats(), c), winners);
  }
  const auto is_best = hn::Eq(highest, hn::MaxOfLanes(Floats(), highest));
  return static_cast<std::int64_t>(
      hn::ReduceMin(Floats(), hn::IfThenElse(is_best, winners, all(static_cast<float>(classes)))));
}

void find_labels(const Resized& resized, std::int64_t* labels, std::int64_t begin,
                 std::int64_t end) {
  const std::int64_t length = resized.width * resized.classes;
  std::vector<float> row(length + kLanes);
  labels += begin * std::ssize(resized.columns);
  for (const Blend& blend : resized.rows.subspan(begin, end - begin)) {
    for (std::int64_t i = 0; i < length; i += kLanes)
      store(mix(blend, resized.logits + i, length, length - i), &row[i]);
    for (const Blend& column : resized.columns)
      *labels++ = best_class(column, row.data(), resized.classes);
  }
}

}  // namespace
}  // namespace keel::argmax_simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::argmax_simd {

HWY_EXPORT(find_labels);

void find_labels(const Resized& resized, std::int64_t* labels, std::int64_t begin,
                 std::int64_t end) {
  HWY_DYNAMIC_DISPATCH(find_labels)(resized, labels, begin, end);
}

}  // namespace keel::argmax_simd
#endif
