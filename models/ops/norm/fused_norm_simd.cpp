#include "models/ops/norm/fused_norm_simd.h"

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "models/ops/norm/fused_norm_simd.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "models/ops/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace keel::fused_norm_simd::HWY_NAMESPACE {
namespace {

using namespace simd::HWY_NAMESPACE;

// A strip is this many rows, over which one vector of channels keeps its values in registers.
constexpr std::int64_t kStripRows = 4;

// How far past the next strip to prefetch, in elements. Hardware prefetchers do not follow the
// zigzag through a strip, and without this the kernels run at a third of the memory's speed.
constexpr std::int64_t kLookAhead = 1024;

// One vector's worth of channels, or what is left of them, in `kRows` rows of type T.
template <class T, std::int64_t kRows, bool kFull>
struct Tile {
  std::int64_t first;
  std::int64_t stride;
  std::int64_t channel;

  // Calls `visit` with each row's offset in the matrices.
  HWY_INLINE void for_each_row(const auto& visit) const {
    HWY_UNROLL(4)
    for (std::int64_t row = 0; row < kRows; ++row) visit(first + row * stride);
  }

  HWY_INLINE Vector load(const void* matrix, std::int64_t at) const {
    const T* from = static_cast<const T*>(matrix) + at;
    hwy::Prefetch(from + kStripRows * stride + kLookAhead);
    return read(from);
  }
  HWY_INLINE void store(Vector values, void* matrix, std::int64_t at) const {
    T* to = static_cast<T*>(matrix) + at;
    hwy::Prefetch(to + kStripRows * stride + kLookAhead);
    write(values, to);
  }
  HWY_INLINE Vector per_channel(const float* values) const { return read(values + channel); }
  HWY_INLINE void accumulate(Vector values, float* sums) const {
    simd::HWY_NAMESPACE::accumulate(values, sums + channel, count());
  }

  HWY_INLINE std::int64_t count() const { return kFull ? kLanes : stride - channel; }
  HWY_INLINE Vector read(const auto* from) const {
    return simd::HWY_NAMESPACE::load(from, count());
  }
  HWY_INLINE void write(Vector values, auto* to) const {
    simd::HWY_NAMESPACE::store(values, to, count());
  }
};

template <class T, std::int64_t kRows>
HWY_INLINE void visit_strip(std::int64_t row, std::int64_t channels, const auto& visit) {
  const std::int64_t first = row * channels;
  std::int64_t c = 0;
  for (; c + kLanes <= channels; c += kLanes) visit(Tile<T, kRows, true>{first + c, channels, c});
  if (c < channels) visit(Tile<T, kRows, false>{first + c, channels, c});
}

template <class T>
HWY_INLINE void for_each_tile_of(const Rows rows, const auto& visit) {
  std::int64_t row = rows.begin;
  for (; row + kStripRows <= rows.end; row += kStripRows) {
    visit_strip<T, kStripRows>(row, rows.channels, visit);
  }
  for (; row < rows.end; ++row) visit_strip<T, 1>(row, rows.channels, visit);
}

HWY_INLINE void for_each_tile(const Rows& rows, const auto& visit) {
  if (rows.bf16) {
    for_each_tile_of<hwy::bfloat16_t>(rows, visit);
  } else {
    for_each_tile_of<float>(rows, visit);
  }
}

// ReLU is a selection, so that a gradient that is not finite stops where ATen's does.
HWY_INLINE Vector pass_back(Vector dy, Vector x, const Activated& at_x, Activation activation) {
  return activation == Activation::relu ? gate(x, dy) : hn::Mul(dy, at_x.slope);
}

HWY_FLATTEN void add_moments(const Rows& rows, const void* x, const float* origin, float* sums) {
  for_each_tile(rows, [=](const auto tile) HWY_ATTR {
    const Vector centre = tile.per_channel(origin);
    Vector sum = hn::Zero(Floats());
    Vector squares = sum;
    tile.for_each_row([&](std::int64_t at) HWY_ATTR {
      const Vector offset = hn::Sub(tile.load(x, at), centre);
      sum = hn::Add(sum, offset);
      squares = hn::MulAdd(offset, offset, squares);
    });
    tile.accumulate(sum, sums);
    tile.accumulate(squares, sums + tile.stride);
  });
}

HWY_FLATTEN void normalize(const Rows& rows, const Affine& affine, const void* residual, void* y) {
  for_each_tile(rows, [=](const auto tile) HWY_ATTR {
    const Vector scale = tile.per_channel(affine.scale);
    const Vector shift = tile.per_channel(affine.shift);
    tile.for_each_row([&](std::int64_t at) HWY_ATTR {
      Vector value = hn::MulAdd(tile.load(affine.x, at), scale, shift);
      if (residual) value = hn::Add(value, tile.load(residual, at));
      tile.store(activate(value, affine.activation).value, y, at);
    });
  });
}

HWY_FLATTEN void add_gradient_sums(const Rows& rows, const Affine& affine, const Gradient& gradient,
                                   const Written& written, float* sums) {
  for_each_tile(rows, [=](const auto tile) HWY_ATTR {
    const Vector scale = tile.per_channel(affine.scale);
    const Vector shift = tile.per_channel(affine.shift);
    const Vector mean = tile.per_channel(gradient.mean);
    Vector sum = hn::Zero(Floats());
    Vector products = sum;
    tile.for_each_row([&](std::int64_t at) HWY_ATTR {
      const Vector x = tile.load(affine.x, at);
      const Vector z = gradient.y ? tile.load(gradient.y, at) : hn::MulAdd(x, scale, shift);
      const Activated at_z = activate(z, affine.activation);
      const Vector value = pass_back(tile.load(gradient.dy, at), z, at_z, affine.activation);
      if (written.gradient) tile.store(value, written.gradient, at);
      if (written.output) tile.store(at_z.value, written.output, at);
      sum = hn::Add(sum, value);
      products = hn::MulAdd(value, hn::Sub(x, mean), products);
    });
    tile.accumulate(sum, sums);
    tile.accumulate(products, sums + tile.stride);
  });
}

HWY_FLATTEN void input_gradient(const Rows& rows, const Affine& affine, const Gradient& gradient,
                                const float* slope, const float* offset, void* dx) {
  for_each_tile(rows, [=](const auto tile) HWY_ATTR {
    const Vector scale = tile.per_channel(affine.scale);
    const Vector shift = tile.per_channel(affine.shift);
    const Vector mean = tile.per_channel(gradient.mean);
    const Vector tilt = tile.per_channel(slope);
    const Vector base = tile.per_channel(offset);
    tile.for_each_row([&](std::int64_t at) HWY_ATTR {
      const Vector x = tile.load(affine.x, at);
      const Vector z = hn::MulAdd(x, scale, shift);
      const Vector value = pass_back(tile.load(gradient.dy, at), z, activate(z, affine.activation),
                                     affine.activation);
      tile.store(hn::MulAdd(value, scale, hn::MulAdd(hn::Sub(x, mean), tilt, base)), dx, at);
    });
  });
}

}  // namespace
}  // namespace keel::fused_norm_simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::fused_norm_simd {

HWY_EXPORT(add_moments);
HWY_EXPORT(normalize);
HWY_EXPORT(add_gradient_sums);
HWY_EXPORT(input_gradient);

void add_moments(const Rows& rows, const void* x, const float* origin, float* sums) {
  HWY_DYNAMIC_DISPATCH(add_moments)(rows, x, origin, sums);
}

void normalize(const Rows& rows, const Affine& affine, const void* residual, void* y) {
  HWY_DYNAMIC_DISPATCH(normalize)(rows, affine, residual, y);
}

void add_gradient_sums(const Rows& rows, const Affine& affine, const Gradient& gradient,
                       const Written& written, float* sums) {
  HWY_DYNAMIC_DISPATCH(add_gradient_sums)(rows, affine, gradient, written, sums);
}

void input_gradient(const Rows& rows, const Affine& affine, const Gradient& gradient,
                    const float* slope, const float* offset, void* dx) {
  HWY_DYNAMIC_DISPATCH(input_gradient)(rows, affine, gradient, slope, offset, dx);
}

}  // namespace keel::fused_norm_simd
#endif
