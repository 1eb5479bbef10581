// What text detection and text recognition share: their annotations, and a sample's fields.
#pragma once

#include <any>
#include <string>
#include <vector>

#include "models/text/polygon.h"

namespace keel::text {

/// A word or a line, annotated or predicted. One that fills its image has no polygon.
struct Region {
  Polygon polygon{};
  std::string text{};
  /// It is illegible: neither taught, nor background, nor scored.
  bool ignored = false;
  float score = 1;
  /// Of an outline in several pieces, MMOCR takes the first.
  std::int32_t pieces_left_out = 0;
};

struct TextImage {
  std::string name;
  /// Zero if the annotations do not say.
  Size size{0, 0};
  std::vector<Region> regions{};
};

/// From a `Sample::record`. Throws InputError if it is of another task's dataset.
const TextImage& text_image_of(const std::any& record);
/// What an image of one word or line says. Throws InputError for any other image.
const std::string& label_of(const TextImage& image);

/// Of a sample, from LoadOCRAnnotations on: simple polygons in the current image, as `to_tensor`
/// holds them, and [n] bool.
inline constexpr const char* kPolygons = "gt_polygons";
inline constexpr const char* kIgnored = "gt_ignored";

std::vector<Region> regions_of(const Sample& sample);
/// Leaves out those without corners.
void set_regions(Sample& sample, const std::vector<Region>& regions);

}  // namespace keel::text
