#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace keel::html {

struct Reading {
  double step;
  double value;
};

/// A curve as SVG. There is at least one reading; they are finite, and in the order of their steps.
std::string chart(std::string_view name, const std::vector<Reading>& readings);

}  // namespace keel::html
