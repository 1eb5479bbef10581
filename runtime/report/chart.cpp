#include "runtime/report/chart.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "runtime/core/text.h"
#include "runtime/report/markup.h"

namespace keel::html {
namespace {

constexpr std::size_t kMostPoints = 300;
constexpr std::size_t kMostDots = 30;

// A long curve is drawn as the means of short stretches.
std::vector<Reading> thin_out(std::span<const Reading> readings) {
  const std::size_t stretch = (readings.size() + kMostPoints - 1) / kMostPoints;
  std::vector<Reading> means;
  for (std::size_t first = 0; first < readings.size(); first += stretch) {
    const auto part = readings.subspan(first, std::min(stretch, readings.size() - first));
    Reading& mean = means.emplace_back(Reading{part.back().step, 0});
    for (const Reading& each : part) mean.value += each.value / static_cast<double>(part.size());
  }
  return means;
}

// A range of values with round ticks, laid over a range of pixels.
class Axis {
 public:
  Axis(double low, double high, double from, double to, double least_tick) : from_(from), to_(to) {
    const double size = std::max({std::abs(low), std::abs(high), 1e-30});
    const double rough =
        std::max(high - low > size * 1e-4 ? (high - low) / 4 : size / 4, least_tick);
    const double power = std::pow(10, std::floor(std::log10(rough)));
    for (const double factor : {10, 5, 2, 1}) {
      if (factor * power >= rough) tick_ = factor * power;
    }
    first_ = std::floor(low / tick_);
    count_ = std::max(1, static_cast<int>(std::ceil(high / tick_) - first_));
  }

  double pixel(double value) const {
    return std::lerp(from_, to_, (value / tick_ - first_) / count_);
  }

  std::vector<double> ticks() const {
    std::vector<double> values(count_ + 1);
    for (double number = first_; double& value : values) value = number++ * tick_;
    return values;
  }

 private:
  double from_;
  double to_;
  double tick_ = 1;
  double first_;
  int count_;
};

}  // namespace

std::string chart(std::string_view name, const std::vector<Reading>& readings) {
  constexpr double kLeft = 52;
  constexpr double kRight = 340;
  const std::vector<Reading> points = thin_out(readings);
  const auto [lowest, highest] = std::ranges::minmax(points, {}, &Reading::value);
  const Axis across(0, points.back().step, kLeft, kRight, 1);
  const Axis up(lowest.value, highest.value, 150, 8, 0);

  std::string svg;
  for (const double tick : up.ticks()) {
    svg += fmt::format(R"(<line x1="{0}" x2="{1}" y1="{2:.1f}" y2="{2:.1f}"/>)"
                       R"(<text x="{0}" y="{2:.1f}" dx="-5" dy="4" text-anchor="end">{3:g}</text>)",
                       kLeft, kRight, up.pixel(tick), tick);
  }
  for (const double tick : across.ticks()) {
    svg += fmt::format(R"(<text x="{:.1f}" y="166" text-anchor="middle">{:.0f}</text>)",
                       across.pixel(tick), tick);
  }
  std::string line;
  for (const auto [step, value] : points) {
    line += fmt::format("{:.1f},{:.1f} ", across.pixel(step), up.pixel(value));
    if (points.size() > kMostDots) continue;
    svg += fmt::format(
        R"(<circle cx="{:.1f}" cy="{:.1f}" r="2.5"><title>step {:.0f}: {}</title></circle>)",
        across.pixel(step), up.pixel(value), step, format_scalar(value));
  }
  return fmt::format(R"(<figure><h3>{} <span class=soft>{}</span></h3><svg viewBox="0 0 360 172" )"
                     R"(role="img">{}<polyline points="{}"/></svg></figure>)",
                     escape(name), format_scalar(readings.back().value), svg, line);
}

}  // namespace keel::html
