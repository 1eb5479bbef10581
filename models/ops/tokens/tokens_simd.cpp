#include "models/ops/tokens/tokens_simd.h"

#include <cmath>

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "models/ops/tokens/tokens_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "models/ops/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace keel::tokens_simd::HWY_NAMESPACE {
namespace {

using namespace simd::HWY_NAMESPACE;

// Calls `visit(row, a, b)` with pointers to that row of the two matrices, each of its own type.
HWY_INLINE void for_each_row(const Rows rows, Matrix a, Matrix b, const auto& visit) {
  with_type(a.bf16, [&]<class A>(A) HWY_ATTR {
    with_type(b.bf16, [&]<class B>(B) HWY_ATTR {
      for (std::int64_t row = rows.begin; row < rows.end; ++row) {
        visit(row, static_cast<A*>(a.values) + row * rows.channels,
              static_cast<B*>(b.values) + row * rows.channels);
      }
    });
  });
}

HWY_INLINE float mean_of(Vector sums, std::int64_t count) {
  return hn::ReduceSum(Floats(), sums) / static_cast<float>(count);
}

HWY_FLATTEN void normalize(const Rows& rows, const Normalisation& norm, const float* bias,
                           float eps, Matrix output) {
  const std::int64_t channels = rows.channels;
  for_each_row(rows, norm.x, output, [=](std::int64_t row, const auto* x, auto* y) HWY_ATTR {
    Vector sum = all(0);
    for_each_vector(channels, [&](std::int64_t c, std::int64_t count)
                                  HWY_ATTR { sum = hn::Add(sum, load(x + c, count)); });
    const float mean = mean_of(sum, channels);
    Vector squares = all(0);
    for_each_vector(channels, [&](std::int64_t c, std::int64_t count) HWY_ATTR {
      const Vector offset =
          hn::IfThenElseZero(hn::FirstN(Floats(), count), hn::Sub(load(x + c, count), all(mean)));
      squares = hn::MulAdd(offset, offset, squares);
    });
    const float unit = 1 / std::sqrt(mean_of(squares, channels) + eps);
    for_each_vector(channels, [&](std::int64_t c, std::int64_t count) HWY_ATTR {
      const Vector standard = hn::Mul(hn::Sub(load(x + c, count), all(mean)), all(unit));
      store(hn::MulAdd(standard, load(norm.weight + c, count), load(bias + c, count)), y + c,
            count);
    });
    norm.moments[2 * row] = mean;
    norm.moments[2 * row + 1] = unit;
  });
}

HWY_FLATTEN void pass_back_norm(const Rows& rows, const Normalisation& norm, Matrix gradient,
                                void* dx, float* sums) {
  const std::int64_t channels = rows.channels;
  for_each_row(
      rows, norm.x, gradient, [=]<class X>(std::int64_t row, X* x, const auto* dy) HWY_ATTR {
        const Vector mean = all(norm.moments[2 * row]);
        const Vector unit = all(norm.moments[2 * row + 1]);
        Vector sum = all(0);
        Vector products = all(0);
        for_each_vector(channels, [&](std::int64_t c, std::int64_t count) HWY_ATTR {
          const Vector own = load(dy + c, count);
          const Vector product = hn::Mul(own, hn::Mul(hn::Sub(load(x + c, count), mean), unit));
          const Vector weight = load(norm.weight + c, count);
          sum = hn::MulAdd(own, weight, sum);
          products = hn::MulAdd(product, weight, products);
          accumulate(own, sums + c, count);
          accumulate(product, sums + channels + c, count);
        });
        const Vector offset = all(mean_of(sum, channels));
        const Vector slope = hn::Mul(all(mean_of(products, channels)), unit);
        X* const out = static_cast<X*>(dx) + row * channels;
        for_each_vector(channels, [&](std::int64_t c, std::int64_t count) HWY_ATTR {
          const Vector own = hn::MulSub(load(dy + c, count), load(norm.weight + c, count), offset);
          const Vector centred = hn::Sub(load(x + c, count), mean);
          store(hn::Mul(hn::NegMulAdd(centred, slope, own), unit), out + c, count);
        });
      });
}

HWY_FLATTEN void add(const Rows& rows, Matrix input, const Scaled& branch, float* y) {
  const std::int64_t channels = rows.channels;
  for_each_row(rows, input, branch.values,
               [=](std::int64_t row, const auto* x, const auto* values) HWY_ATTR {
                 for_each_vector(channels, [&](std::int64_t c, std::int64_t count) HWY_ATTR {
                   const Vector scale = hn::Mul(load(branch.scale + c, count), all(branch.factor));
                   store(hn::MulAdd(load(values + c, count), scale, load(x + c, count)),
                         y + row * channels + c, count);
                 });
               });
}

HWY_FLATTEN void pass_back_branch(const Rows& rows, const Scaled& branch, const float* dy,
                                  void* d_values, float* sums) {
  const std::int64_t channels = rows.channels;
  for_each_row(rows, branch.values, {d_values, branch.values.bf16},
               [=](std::int64_t row, const auto* values, auto* out) HWY_ATTR {
                 for_each_vector(channels, [&](std::int64_t c, std::int64_t count) HWY_ATTR {
                   const Vector own =
                       hn::Mul(load(dy + row * channels + c, count), all(branch.factor));
                   if (sums) accumulate(hn::Mul(own, load(values + c, count)), sums + c, count);
                   store(hn::Mul(own, load(branch.scale + c, count)), out + c, count);
                 });
               });
}

}  // namespace
}  // namespace keel::tokens_simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::tokens_simd {

HWY_EXPORT(normalize);
HWY_EXPORT(pass_back_norm);
HWY_EXPORT(add);
HWY_EXPORT(pass_back_branch);

void normalize(const Rows& rows, const Normalisation& norm, const float* bias, float eps,
               Matrix y) {
  HWY_DYNAMIC_DISPATCH(normalize)(rows, norm, bias, eps, y);
}

void pass_back(const Rows& rows, const Normalisation& norm, Matrix dy, void* dx, float* sums) {
  HWY_DYNAMIC_DISPATCH(pass_back_norm)(rows, norm, dy, dx, sums);
}

void add(const Rows& rows, Matrix x, const Scaled& branch, float* y) {
  HWY_DYNAMIC_DISPATCH(add)(rows, x, branch, y);
}

void pass_back(const Rows& rows, const Scaled& branch, const float* dy, void* d_values,
               float* sums) {
  HWY_DYNAMIC_DISPATCH(pass_back_branch)(rows, branch, dy, d_values, sums);
}

}  // namespace keel::tokens_simd
#endif
