#include "models/tasks/detection3d/data/cloud_layout.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <vector>

#include "runtime/core/error.h"

namespace keel::detection3d {
namespace {

constexpr std::size_t kFewestValues = 512;
constexpr std::size_t kMostValues = 8192;
constexpr std::int64_t kWidestTried = 8;

// Read as float32, every other word of a float64 file is the tail of a number's digits.
bool seems_float64(const std::vector<float>& values) {
  const auto wild_share = [&](std::size_t first) {
    double count = 0;
    for (std::size_t i = first; i < values.size(); i += 2) {
      const float size = std::abs(values[i]);
      count += size == 0 || (size > 1e-12F && size < 1e12F) ? 0 : 2;
    }
    return count / static_cast<double>(values.size());
  };
  return wild_share(0) > 0.25 && wild_share(1) < 0.01;
}

// The share of the values' variance that their column explains, in rows of that width. Depth,
// height and intensity have different means, and a wrong width mixes them evenly.
double explained_by_column(const std::vector<double>& values, std::int64_t width) {
  const std::int64_t rows = std::ssize(values) / width;
  const std::int64_t count = rows * width;
  const double mean =
      std::reduce(values.begin(), values.begin() + count) / static_cast<double>(count);
  std::vector<double> sums(width);
  double total = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    sums[i % width] += values[i] - mean;
    total += (values[i] - mean) * (values[i] - mean);
  }
  const double between = std::inner_product(sums.begin(), sums.end(), sums.begin(), 0.0);
  return total > 0 ? between / static_cast<double>(rows) / total : 0;
}

}  // namespace

void check_cloud_layout(std::string_view bytes, std::int64_t width) {
  for (const std::string_view start : {"\x93NUMPY", "# .PCD", "ply\n", "ply\r", "LASF"}) {
    if (!bytes.starts_with(start)) continue;
    throw InputError(
        "it is a NumPy, PCD, PLY or LAS file, and not bare float32 values\nIn NumPy, save the "
        "points with points.astype('float32').tofile(FILE).");
  }
  std::vector<float> values(std::min(bytes.size() / sizeof(float), kMostValues));
  if (values.size() < kFewestValues) return;
  std::memcpy(values.data(), bytes.data(), values.size() * sizeof(float));
  if (seems_float64(values)) {
    throw InputError(
        "its values are float64, and must be float32\nIn NumPy, save the points with "
        "points.astype('float32').tofile(FILE).");
  }

  std::vector<double> sizes(values.size());
  std::ranges::transform(values, sizes.begin(), [](float value) {
    return std::isfinite(value) ? std::log(std::abs(value) + 0.01) : 0;
  });
  const double own = explained_by_column(sizes, width);
  for (std::int64_t other = 3; other <= kWidestTried; ++other) {
    const double explained = explained_by_column(sizes, other);
    const bool is_part = other < width && width % other == 0;
    if (explained < 0.2 || explained < (is_part ? 0.99 : 2) * own) continue;
    throw InputError(
        "its points seem to have {0} values each, and load_dim is {1}\nSet load_dim in "
        "LoadPointsFromFile to {0}.",
        other, width);
  }
}

}  // namespace keel::detection3d
