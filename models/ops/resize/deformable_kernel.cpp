#include "models/ops/resize/deformable_kernel.h"

#include <cmath>

#include "models/ops/launch.h"

namespace keel::kernels {
namespace {

// One of the four pixels around a point, with its bilinear weight and that weight's derivatives.
template <class Real>
struct Neighbour {
  /// Where the head's channels of that pixel start, among the values.
  std::int64_t offset;
  Real weight;
  Real by_x;
  Real by_y;
};

// A row is one head of one query, and a point is one of a row's on any level.
template <class Real, class Task>
struct Sampler : Task {
  C10_HOST_DEVICE std::int64_t points_each() const { return this->level_count * this->points; }
  C10_HOST_DEVICE Real weight_of(std::int64_t point) const {
    return static_cast<const Real*>(this->weights)[point];
  }
  C10_HOST_DEVICE const Real* values_at(std::int64_t offset) const {
    return static_cast<const Real*>(this->values) + offset;
  }
  C10_HOST_DEVICE Real* mixed_of(std::int64_t row) const {
    return static_cast<Real*>(this->mixed) + row * this->channels;
  }
  /// Where the values of the row's image and head start.
  C10_HOST_DEVICE std::int64_t origin_of(std::int64_t row) const {
    const std::int64_t image = row / this->heads / this->queries;
    return (image * this->pixels * this->heads + row % this->heads) * this->channels;
  }

  template <class Visit>
  C10_HOST_DEVICE void for_each_neighbour(std::int64_t origin, int level_number, std::int64_t point,
                                          const Visit& visit) const {
    const DeformableSampling::Level& level = this->levels[level_number];
    const Real x = static_cast<const Real*>(this->places)[2 * point];
    const Real y = static_cast<const Real*>(this->places)[2 * point + 1];
    if (!(x > -1 && y > -1 && x < static_cast<Real>(level.width) &&
          y < static_cast<Real>(level.height)))
      return;
    const int left = static_cast<int>(x) - (x < 0 ? 1 : 0);
    const int top = static_cast<int>(y) - (y < 0 ? 1 : 0);
    const Real right_share = x - static_cast<Real>(left);
    const Real lower_share = y - static_cast<Real>(top);
    for (int row = std::max(top, 0); row < std::min(top + 2, level.height); ++row) {
      for (int column = std::max(left, 0); column < std::min(left + 2, level.width); ++column) {
        const Real of_row = row == top ? 1 - lower_share : lower_share;
        const Real of_column = column == left ? 1 - right_share : right_share;
        const std::int64_t pixel = level.first + std::int64_t{row} * level.width + column;
        visit(Neighbour<Real>{origin + pixel * this->heads * this->channels, of_row * of_column,
                              column == left ? -of_row : of_row,
                              row == top ? -of_column : of_column});
      }
    }
  }
};

// An element is kLanes neighbouring channels of one row, which the compiler turns into vectors.
template <class Real, int kLanes>
struct MixValues : Sampler<Real, DeformableSampling> {
  C10_HOST_DEVICE void operator()(std::int64_t element) const {
    const std::int64_t row = element * kLanes / this->channels;
    const std::int64_t channel = element * kLanes % this->channels;
    const std::int64_t origin = this->origin_of(row) + channel;
    std::array<Real, kLanes> sums{};
    std::int64_t point = row * this->points_each();
    for (int level = 0; level < this->level_count; ++level) {
      for (const std::int64_t end = point + this->points; point < end; ++point) {
        this->for_each_neighbour(origin, level, point, [&](const Neighbour<Real>& pixel) {
          const Real weight = pixel.weight * this->weight_of(point);
          const Real* source = this->values_at(pixel.offset);
          for (int c = 0; c < kLanes; ++c) sums[c] += weight * source[c];
        });
      }
    }
    for (int c = 0; c < kLanes; ++c) this->mixed_of(row)[channel + c] = sums[c];
  }
};

// An element is one point.
template <class Real, int kLanes>
struct PointGradients : Sampler<Real, DeformableGradients> {
  C10_HOST_DEVICE void operator()(std::int64_t point) const {
    const std::int64_t row = point / this->points_each();
    const auto level = static_cast<int>(point / this->points % this->level_count);
    const Real* gradient = this->mixed_of(row);
    Real of_weight = 0;
    Real of_x = 0;
    Real of_y = 0;
    this->for_each_neighbour(this->origin_of(row), level, point, [&](const Neighbour<Real>& pixel) {
      const Real* source = this->values_at(pixel.offset);
      std::array<Real, kLanes> products{};
      for (std::int64_t first = 0; first < this->channels; first += kLanes) {
        for (int c = 0; c < kLanes; ++c) products[c] += gradient[first + c] * source[first + c];
      }
      Real product = 0;
      for (const Real part : products) product += part;
      of_weight += pixel.weight * product;
      of_x += pixel.by_x * product;
      of_y += pixel.by_y * product;
    });
    static_cast<Real*>(this->of_weights)[point] = of_weight;
    static_cast<Real*>(this->of_places)[2 * point] = of_x * this->weight_of(point);
    static_cast<Real*>(this->of_places)[2 * point + 1] = of_y * this->weight_of(point);
  }
};

// An element is kLanes channels of one head on one level of one image, for one of `parts` of the
// queries. With one part, no two elements write the same values. Only a GPU has more.
template <class Real, int kLanes>
struct ValueGradients : Sampler<Real, DeformableGradients> {
  std::int64_t parts;

  C10_HOST_DEVICE void operator()(std::int64_t element) const {
    const auto take = [&](std::int64_t count) {
      const std::int64_t digit = element % count;
      element /= count;
      return digit;
    };
    const std::int64_t channel = take(this->channels / kLanes) * kLanes;
    const auto level = static_cast<int>(take(this->level_count));
    const std::int64_t head = take(this->heads);
    const std::int64_t part = take(parts);
    const std::int64_t first_row = element * this->queries * this->heads + head;
    const std::int64_t origin = this->origin_of(first_row) + channel;
    for (std::int64_t query = part; query < this->queries; query += parts) {
      const std::int64_t row = first_row + query * this->heads;
      std::array<Real, kLanes> gradient;
      for (int c = 0; c < kLanes; ++c) gradient[c] = this->mixed_of(row)[channel + c];
      std::int64_t point = row * this->points_each() + level * this->points;
      for (const std::int64_t end = point + this->points; point < end; ++point) {
        this->for_each_neighbour(origin, level, point, [&](const Neighbour<Real>& pixel) {
          const Real weight = pixel.weight * this->weight_of(point);
          Real* target = static_cast<Real*>(this->of_values) + pixel.offset;
          for (int c = 0; c < kLanes; ++c) add(target[c], weight * gradient[c]);
        });
      }
    }
  }

  C10_HOST_DEVICE static void add(Real& sum, Real value) {
#ifdef __CUDA_ARCH__
    atomicAdd(&sum, value);
#else
    sum += value;
#endif
  }
};

// A GPU wants many threads, and a CPU long vectors.
template <class Run>
void with_real_and_lanes(c10::Device device, const DeformableSampling& task, const Run& run) {
  if (task.dtype == c10::kDouble) {
    run(double{}, std::integral_constant<int, 1>());
  } else if (device.is_cpu() && task.channels % 32 == 0) {
    run(float{}, std::integral_constant<int, 32>());
  } else {
    run(float{}, std::integral_constant<int, 1>());
  }
}

}  // namespace

void sample_deformably(c10::Device device, const DeformableSampling& task) {
  with_real_and_lanes(device, task, [&](auto zero, auto lanes) {
    constexpr int kLanes = decltype(lanes)::value;
    launch(device, task.images * task.queries * task.heads * task.channels / kLanes, 256,
           MixValues<decltype(zero), kLanes>{{task}});
  });
}

void spread_deformably(c10::Device device, const DeformableGradients& task) {
  const std::int64_t parts = device.is_cpu() || task.is_ordered ? 1 : task.queries;
  const std::int64_t maps = task.images * task.heads * task.level_count;
  with_real_and_lanes(device, task, [&](auto zero, auto lanes) {
    constexpr int kLanes = decltype(lanes)::value;
    launch(device, maps * task.queries * task.points, 1024,
           PointGradients<decltype(zero), (kLanes + 3) / 4>{{task}});
    launch(device, maps * parts * task.channels / kLanes, 1,
           ValueGradients<decltype(zero), kLanes>{{task}, parts});
  });
}

}  // namespace keel::kernels
