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
  /// Whether the text is illegible. It is then neither a target nor background, and is not scored.
  bool ignored = false;
  float score = 1;
  /// How many pieces of the outline were dropped: MMOCR takes only the first of several.
  std::int32_t pieces_left_out = 0;
};

struct TextImage {
  std::string name;
  /// The image's size, or zero if the annotations do not say.
  Size size{0, 0};
  std::vector<Region> regions{};
};

/// The annotations in a `Sample::record`. Throws InputError if the record is from another task's
/// dataset.
const TextImage& text_image_of(const std::any& record);
/// What an image of one word or line says. Throws InputError for any other image.
const std::string& label_of(const TextImage& image);

/// A sample's fields from LoadOCRAnnotations on: simple polygons in the current image, as
/// `to_tensor` holds them, and [n] bool for which are ignored.
inline constexpr const char* kPolygons = "gt_polygons";
inline constexpr const char* kIgnored = "gt_ignored";

std::vector<Region> regions_of(const Sample& sample);
/// Sets the sample's polygons and their ignore flags. Regions without corners are left out.
void set_regions(Sample& sample, const std::vector<Region>& regions);

}  // namespace keel::text
