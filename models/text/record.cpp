#include "models/text/record.h"

#include <ATen/ATen.h>

namespace keel::text {

const TextImage& text_image_of(const std::any& record) {
  const auto* image = std::any_cast<const TextImage*>(&record);
  if (!image) throw InputError("the dataset has no annotations of text\nUse one of mmocr's.");
  return **image;
}

const std::string& label_of(const TextImage& image) {
  if (image.regions.size() != 1) {
    throw InputError(
        "{}: has {} texts, and recognition needs one\nCut each into an image of its own.",
        image.name, image.regions.size());
  }
  return image.regions.front().text;
}

std::vector<Region> regions_of(const Sample& sample) {
  const at::Tensor* corners = sample.fields.find(kPolygons);
  if (!corners) {
    throw InputError(
        "no polygons have been loaded\nPut LoadOCRAnnotations, with `with_polygon: true`, right "
        "after the image is loaded.");
  }
  const auto* ignored = sample.fields.at(kIgnored).const_data_ptr<bool>();
  std::vector<Region> regions;
  for (Polygon& polygon : polygons_of(*corners)) {
    regions.push_back({.polygon = std::move(polygon), .ignored = *ignored++});
  }
  return regions;
}

void set_regions(Sample& sample, const std::vector<Region>& regions) {
  std::vector<Polygon> polygons;
  std::vector<std::uint8_t> ignored;
  for (const Region& region : regions) {
    if (region.polygon.empty()) continue;
    polygons.push_back(region.polygon);
    ignored.push_back(region.ignored);
  }
  sample.fields[kPolygons] = to_tensor(polygons);
  sample.fields[kIgnored] = at::tensor(ignored).to(at::kBool);
}

}  // namespace keel::text
