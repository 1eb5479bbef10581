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

// Steps of the golden angle keep any few hues far apart.
std::string colour_at(std::size_t place) {
  return fmt::format("hsl({} 68% 50%)", (212 + 137 * place) % 360);
}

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

// The grid of a chart, and what is drawn on it.
class Plot {
 public:
  Plot(Reading low, Reading high, double least_step)
      : across_(low.step, high.step, kLeft, kRight, least_step),
        up_(low.value, high.value, 150, 8, 0) {
    for (const double tick : up_.ticks()) {
      svg_ +=
          fmt::format(R"(<line x1="{0}" x2="{1}" y1="{2:.1f}" y2="{2:.1f}"/>)"
                      R"(<text x="{0}" y="{2:.1f}" dx="-5" dy="4" text-anchor="end">{3:g}</text>)",
                      kLeft, kRight, up_.pixel(tick), tick);
    }
    for (const double tick : across_.ticks()) {
      svg_ += fmt::format(R"(<text x="{:.1f}" y="166" text-anchor="middle">{:.9g}</text>)",
                          across_.pixel(tick), tick);
    }
  }

  void add_line(const Curve& points, std::size_t place) {
    std::string line;
    for (const auto [step, value] : points)
      line += fmt::format("{:.1f},{:.1f} ", across_.pixel(step), up_.pixel(value));
    svg_ += fmt::format(R"(<polyline stroke="{}" points="{}"/>)", colour_at(place), line);
  }

  void add_dot(Reading point, std::size_t place, double radius, const std::string& title) {
    svg_ += fmt::format(
        R"(<circle fill="{}" cx="{:.1f}" cy="{:.1f}" r="{}"><title>{}</title></circle>)",
        colour_at(place), across_.pixel(point.step), up_.pixel(point.value), radius, title);
  }

  std::string figure(std::string_view name, std::string_view remark) const {
    return fmt::format(
        R"(<figure><h3>{} <span class=soft>{}</span></h3><svg viewBox="0 0 360 172" role="img">{}</svg></figure>)",
        escape(name), escape(remark), svg_);
  }

 private:
  static constexpr double kLeft = 52;
  static constexpr double kRight = 340;

  Axis across_;
  Axis up_;
  std::string svg_;
};

Plot plot_of(std::span<const Curve> curves) {
  std::vector<Curve> thinned;
  Curve all;
  for (const Curve& curve : curves)
    std::ranges::copy(thinned.emplace_back(thin_out(curve)), std::back_inserter(all));
  const auto [lowest, highest] = std::ranges::minmax(all, {}, &Reading::value);
  Plot plot({0, lowest.value}, {std::ranges::max(all, {}, &Reading::step).step, highest.value}, 1);
  for (std::size_t place = 0; place < thinned.size(); ++place) {
    plot.add_line(thinned[place], place);
    if (thinned[place].size() > kMostDots) continue;
    for (const Reading& point : thinned[place]) {
      plot.add_dot(point, place, 2.5,
                   fmt::format("step {:.0f}: {}", point.step, format_scalar(point.value)));
    }
  }
  return plot;
}

}  // namespace

std::string chart(std::string_view name, const Curve& readings) {
  return plot_of({&readings, 1}).figure(name, format_scalar(readings.back().value));
}

std::string chart_together(std::string_view name, std::span<const Curve> curves) {
  return plot_of(curves).figure(name, "");
}

std::string swatch(std::size_t place) {
  return fmt::format(R"(<i class=swatch style="background:{}"></i>)", colour_at(place));
}

std::string share_chart(std::string_view name, std::string_view remark, const Curve& points,
                        Reading marked) {
  Plot plot({0, 0}, {1, 1}, 0);
  plot.add_line(points, 0);
  plot.add_dot(marked, 1, 4,
               fmt::format("precision {:.3f}, recall {:.3f}", marked.value, marked.step));
  return plot.figure(name, remark);
}

}  // namespace keel::html
