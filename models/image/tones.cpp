#include "models/image/tones.h"

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include <ATen/ATen.h>

namespace keel {
namespace {

constexpr int kLevelCount = 256;
using Histogram = std::array<std::int64_t, kLevelCount>;
using LevelTable = std::array<std::uint8_t, kLevelCount>;

LevelTable tabulate(const std::function<double(int level)>& change) {
  LevelTable table{};
  for (int level = 0; level < kLevelCount; ++level)
    table[level] = static_cast<std::uint8_t>(std::clamp(change(level), 0.0, 255.0));
  return table;
}

// Gives each channel the table that `table_for` makes of its histogram.
at::Tensor map_by_histogram(const at::Tensor& image, LevelTable (*table_for)(const Histogram&)) {
  at::Tensor result = image.clone(at::MemoryFormat::Contiguous);
  auto* values = result.data_ptr<std::uint8_t>();
  const std::int64_t count = result.numel();
  const std::int64_t channels = result.size(2);
  for (std::int64_t channel = 0; channel < channels; ++channel) {
    Histogram histogram{};
    for (std::int64_t i = channel; i < count; i += channels) ++histogram[values[i]];
    const LevelTable table = table_for(histogram);
    for (std::int64_t i = channel; i < count; i += channels) values[i] = table[values[i]];
  }
  return result;
}

// The darkest and the lightest level that occur.
std::pair<int, int> extremes_of(const Histogram& histogram) {
  int darkest = 0;
  int lightest = kLevelCount - 1;
  while (darkest < lightest && histogram[darkest] == 0) ++darkest;
  while (darkest < lightest && histogram[lightest] == 0) --lightest;
  return {darkest, lightest};
}

}  // namespace

at::Tensor map_levels(const at::Tensor& image, const std::function<double(int level)>& change) {
  const LevelTable table = tabulate(change);
  at::Tensor result = image.clone(at::MemoryFormat::Contiguous);
  for (auto& value : std::span(result.data_ptr<std::uint8_t>(), result.numel()))
    value = table[value];
  return result;
}

at::Tensor stretch_levels(const at::Tensor& image) {
  return map_by_histogram(image, [](const Histogram& histogram) {
    const auto [darkest, lightest] = extremes_of(histogram);
    if (darkest == lightest) return tabulate(std::identity());
    const double scale = 255.0 / (lightest - darkest);
    return tabulate([&](int level) { return level * scale - darkest * scale; });
  });
}

at::Tensor equalize_levels(const at::Tensor& image) {
  return map_by_histogram(image, [](const Histogram& histogram) {
    Histogram darker{};
    std::exclusive_scan(histogram.begin(), histogram.end(), darker.begin(), 0L);
    const std::int64_t step = darker[extremes_of(histogram).second] / 255;
    if (step == 0) return tabulate(std::identity());
    return tabulate([&](int level) {
      const std::int64_t steps = (darker[level] + step / 2) / step;
      return static_cast<double>(steps);
    });
  });
}

}  // namespace keel
