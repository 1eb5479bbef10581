#pragma once

#include <string>
#include <vector>

namespace keel {

struct PngKind {
  int depth = 8;
  /// Red, green and blue for each index, in a palette PNG.
  std::vector<int> palette{};
  bool rgb = false;
  bool interlaced = false;
};

/// A PNG file that stores exactly `values`: one for each pixel, row by row, or in RGB three.
std::string png_of_values(const std::vector<int>& values, int width, const PngKind& kind = {});

}  // namespace keel
