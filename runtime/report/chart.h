#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace keel::html {

struct Reading {
  double step;
  double value;
};

/// Finite readings, in the order of their steps.
using Curve = std::vector<Reading>;

/// A curve as SVG. There is at least one reading.
std::string chart(std::string_view name, const Curve& readings);

/// Several curves in one chart, each in the colour of its place. One at least is not empty.
std::string chart_together(std::string_view name, std::span<const Curve> curves);
/// A small patch in the colour of that place.
std::string swatch(std::size_t place);

/// A curve within the unit square, with one point marked.
std::string share_chart(std::string_view name, std::string_view remark, const Curve& points,
                        Reading marked);

}  // namespace keel::html
