#include "models/ops/norm/shared_moments_kernel.h"

#include <cmath>

#include "models/ops/launch.h"

namespace keel::kernels {
namespace {

template <class T>
struct ToSums {
  std::int64_t width;
  const T* mean;
  const T* variance;
  double values;
  double* sums;

  C10_HOST_DEVICE void operator()(std::int64_t c) const {
    const double centre = mean[c];
    sums[c] = values;
    sums[width + c] = values * centre;
    sums[2 * width + c] = values * (variance[c] + centre * centre);
  }
};

template <class T>
struct ToMoments {
  std::int64_t width;
  const double* sums;
  T* moments;

  C10_HOST_DEVICE void operator()(std::int64_t c) const {
    const double values = sums[c] < 1 ? 1 : sums[c];  // Every rank's point cloud may be empty.
    const double mean = sums[width + c] / values;
    const double spread = sums[2 * width + c] / values - mean * mean;
    const double variance = spread < 0 ? 0 : spread;  // NaN passes.
    moments[c] = static_cast<T>(mean);
    moments[width + c] = static_cast<T>(variance);
    moments[2 * width + c] =
        static_cast<T>(values > 1 ? variance * values / (values - 1) : variance);
    moments[3 * width + c] = static_cast<T>(values);
  }
};

template <class T>
struct ToLine {
  std::int64_t width;
  const T* gradients;
  const T* weight;
  const T* moments;
  double eps;
  T* line;

  C10_HOST_DEVICE void operator()(std::int64_t c) const {
    const double inverse_std = 1 / std::sqrt(moments[width + c] + eps);
    const double scale = -weight[c] * inverse_std / moments[3 * width + c];
    const double slope = scale * gradients[c] * inverse_std;
    line[c] = static_cast<T>(slope);
    line[width + c] = static_cast<T>(scale * gradients[width + c] - slope * moments[c]);
  }
};

// Launches the kernel that `make` gives for a zero of the channels' type, float32 or float64.
template <class Make>
void for_channels(const Channels& channels, const Make& make) {
  TORCH_CHECK(channels.dtype == c10::kFloat || channels.dtype == c10::kDouble,
              "statistics cannot be ", channels.dtype);
  if (channels.dtype == c10::kFloat) {
    launch(channels.device, channels.count, 4096, make(float{}));
  } else {
    launch(channels.device, channels.count, 4096, make(double{}));
  }
}

}  // namespace

void moments_to_sums(const Channels& channels, const void* mean, const void* variance,
                     double values, void* sums) {
  for_channels(channels, [&]<class T>(T) {
    return ToSums<T>{channels.count, static_cast<const T*>(mean), static_cast<const T*>(variance),
                     values, static_cast<double*>(sums)};
  });
}

void sums_to_moments(const Channels& channels, const double* sums, void* moments) {
  for_channels(channels, [&]<class T>(T) {
    return ToMoments<T>{channels.count, sums, static_cast<T*>(moments)};
  });
}

void gradient_line(const Channels& channels, const void* gradients, const void* weight,
                   const void* moments, double eps, void* line) {
  for_channels(channels, [&]<class T>(T) {
    return ToLine<T>{channels.count,
                     static_cast<const T*>(gradients),
                     static_cast<const T*>(weight),
                     static_cast<const T*>(moments),
                     eps,
                     static_cast<T*>(line)};
  });
}

}  // namespace keel::kernels
