#include "runtime/guards/spike_detector.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace keel {
namespace {

constexpr double kSigmasPerDeviation = 1.4826;  // For a normal distribution.

double median(std::vector<double>& values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

}  // namespace

SpikeDetector::SpikeDetector(const Options& options)
    : window_(options.get_or<std::int64_t>("window", 100, {5, 10'000})),
      min_steps_(options.get_or("min_steps", std::min<std::int64_t>(20, window_),
                                {3, static_cast<double>(window_)})),
      threshold_(options.get_or("threshold", 6.0, kPositive)),
      min_ratio_(options.get_or("min_ratio", 4.0, {.low = 1})) {}

std::optional<SpikeDetector::Range> SpikeDetector::usual_range(
    std::span<const double> recent) const {
  std::vector<double> logs;
  for (const double earlier : recent.last(std::min<std::size_t>(recent.size(), window_))) {
    if (earlier > 0) logs.push_back(std::log(earlier));
  }
  if (std::ssize(logs) < min_steps_) return std::nullopt;
  const double centre = median(logs);
  for (double& entry : logs) entry = std::abs(entry - centre);
  const double allowed =
      std::max(threshold_ * kSigmasPerDeviation * median(logs), std::log(min_ratio_));
  return Range{std::exp(centre), std::exp(centre + allowed)};
}

}  // namespace keel
