#include "models/ops/boxes/roi_align_kernel.h"

#include "models/ops/boxes/box.h"
#include "models/ops/boxes/roi_side.h"
#include "models/ops/launch.h"

namespace keel::kernels {
namespace {

// An element covers kLanes neighbouring channels, which the compiler turns into vectors.
template <class T, int kLanes>
struct RoiKernel : RoiAlign {
  using Real = Wide<T>;
  template <class Value>
  struct alignas(std::min<std::size_t>(16, sizeof(Value) * kLanes)) Lanes {
    std::array<Value, kLanes> at;
  };

  C10_HOST_DEVICE std::int64_t slices() const { return channels / kLanes; }
  C10_HOST_DEVICE Corners<Real> corners(std::int64_t box) const {
    return static_cast<const Corners<Real>*>(boxes)[box];
  }
  C10_HOST_DEVICE RoiSide<Real> down(std::int64_t box, const Level& level) const {
    const Corners<Real> c = corners(box);
    return {{samples, aligned}, c.top,       c.bottom, static_cast<Real>(level.scale),
            bins_down,          level.height};
  }
  C10_HOST_DEVICE RoiSide<Real> across(std::int64_t box, const Level& level) const {
    const Corners<Real> c = corners(box);
    return {{samples, aligned}, c.left,     c.right, static_cast<Real>(level.scale),
            bins_across,        level.width};
  }

  template <class Value>
  C10_HOST_DEVICE static void add(Lanes<Real>& sums, Real weight, const Lanes<Value>& source) {
    const Lanes<Value> values = source;
    for (int c = 0; c < kLanes; ++c) sums.at[c] += weight * static_cast<Real>(values.at[c]);
  }
};

// An element is a slice of the channels of one bin.
template <class T, int kLanes>
struct Pool : RoiKernel<T, kLanes> {
  using Real = Wide<T>;
  template <class Value>
  using Lanes = RoiKernel<T, kLanes>::template Lanes<Value>;

  C10_HOST_DEVICE void operator()(std::int64_t element) const {
    const std::int64_t slices = this->slices();
    const std::int64_t bins = this->bins_down * this->bins_across;
    const std::int64_t box = element / slices / bins;
    const auto bin = static_cast<int>(element / slices % bins);
    Lanes<Real> sums{};
    if (const std::int64_t number = this->level_of_box[box];
        number >= 0 && number < this->level_count) {
      const RoiAlign::Level& level = this->levels[number];
      const auto* map = static_cast<const Lanes<T>*>(level.map) + element % slices +
                        box / this->boxes_each * level.height * level.width * slices;
      const RoiSide<Real> across = this->across(box, level);
      this->down(box, level).for_each_pixel(bin / this->bins_across, [&](int y, Real of_row) {
        across.for_each_pixel(bin % this->bins_across, [&](int x, Real of_column) {
          this->add(sums, of_row * of_column, map[(std::int64_t{y} * level.width + x) * slices]);
        });
      });
    }
    Lanes<T> result;
    for (int c = 0; c < kLanes; ++c) result.at[c] = static_cast<T>(sums.at[c]);
    static_cast<Lanes<T>*>(this->pooled)[element] = result;
  }
};

// An element is a slice of the channels of one row, among the rows of all of an image's maps.
template <class T, int kLanes>
struct Spread : RoiKernel<T, kLanes> {
  using Real = Wide<T>;
  template <class Value>
  using Lanes = RoiKernel<T, kLanes>::template Lanes<Value>;

  std::int64_t rows_each;

  C10_HOST_DEVICE void operator()(std::int64_t element) const {
    const std::int64_t slices = this->slices();
    const std::int64_t image = element / slices / rows_each;
    auto y = static_cast<int>(element / slices % rows_each);
    int number = 0;
    while (y >= this->levels[number].height) y -= this->levels[number++].height;
    const RoiAlign::Level& level = this->levels[number];
    auto* row = static_cast<Lanes<Real>*>(level.map) + element % slices +
                (image * level.height + y) * level.width * slices;

    for (std::int64_t box = image * this->boxes_each; box < (image + 1) * this->boxes_each; ++box) {
      if (this->level_of_box[box] != number) continue;
      const RoiSide<Real> down = this->down(box, level);
      if (!down.may_reach(y, 0, this->bins_down)) continue;
      const auto* gradients = static_cast<const Lanes<T>*>(this->pooled) + element % slices +
                              box * this->bins_down * this->bins_across * slices;
      for (int bin = 0; bin < this->bins_down; ++bin) {
        if (!down.may_reach(y, bin, bin + 1)) continue;
        Real of_row = 0;
        down.for_each_pixel(bin,
                            [&](int pixel, Real weight) { of_row += pixel == y ? weight : 0; });
        if (of_row == 0) continue;
        spread(this->across(box, level), of_row, gradients + bin * this->bins_across * slices, row);
      }
    }
  }

  C10_HOST_DEVICE void spread(const RoiSide<Real>& across, Real of_row, const Lanes<T>* gradients,
                              Lanes<Real>* row) const {
    const std::int64_t slices = this->slices();
    for (int bin = 0; bin < this->bins_across; ++bin) {
      const Lanes<T> gradient = gradients[bin * slices];
      across.for_each_pixel(bin, [&](int x, Real of_column) {
        this->add(row[x * slices], of_row * of_column, gradient);
      });
    }
  }
};

// A GPU wants many threads, and a CPU long vectors.
template <class Run>
void with_lanes(c10::Device device, std::int64_t channels, const Run& run) {
  if (device.is_cpu() && channels % 32 == 0) return run(std::integral_constant<int, 32>());
  if (channels % 4 == 0) return run(std::integral_constant<int, 4>());
  return run(std::integral_constant<int, 1>());
}

}  // namespace

void pool_regions(c10::Device device, const RoiAlign& task) {
  const std::int64_t bins = task.images * task.boxes_each * task.bins_down * task.bins_across;
  with_type(task.dtype, [&](auto zero) {
    with_lanes(device, task.channels, [&](auto lanes) {
      const Pool<decltype(zero), decltype(lanes)::value> kernel{{task}};
      launch(device, bins * kernel.slices(), 256, kernel);
    });
  });
}

void spread_regions(c10::Device device, const RoiAlign& task) {
  std::int64_t rows_each = 0;
  for (int i = 0; i < task.level_count; ++i) rows_each += task.levels[i].height;
  with_type(task.dtype, [&](auto zero) {
    with_lanes(device, task.channels, [&](auto lanes) {
      const Spread<decltype(zero), decltype(lanes)::value> kernel{{task}, rows_each};
      launch(device, task.images * rows_each * kernel.slices(), 1, kernel);
    });
  });
}

}  // namespace keel::kernels
