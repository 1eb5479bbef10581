#include "models/text/text_images.h"

#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>

#include "models/image/blank.h"
#include "models/image/picture.h"
#include "models/text/geos.h"
#include "models/text/reading.h"
#include "runtime/core/checksum.h"
#include "runtime/core/text.h"
#include "runtime/core/unicode.h"
#include "runtime/data/dataset_options.h"

namespace keel::text {
namespace {

// Far outside any image, and still exact in float32.
constexpr double kFarthest = 1 << 24;
constexpr double kMostRepeated = 1e8;

bool is_near(Point corner) {
  return std::abs(corner.x) <= kFarthest && std::abs(corner.y) <= kFarthest;
}

}  // namespace

TextImages::TextImages(const Options& options, const Context& context)
    : pipeline_(options, context),
      root_(expand_home(options.get_or<std::string>("data_root", ""))),
      image_folder_(
          under_root(options.section("data_prefix").get_or<std::string>("img_path", ""))) {
  const Options filter = options.section("filter_cfg");
  drop_empty_ = filter.get_or("filter_empty_gt", false);
  least_side_ = filter.get_or<std::int64_t>("min_size", 0, kNonNegative);
  if (options.get_or("test_mode", false)) {
    drop_empty_ = false;
    least_side_ = 0;
  }
  options.inapplicable({"serialize_data", "lazy_init", "max_refetch", "metainfo"});
  options.supports_only("backend_args", "null");
}

fs::path TextImages::annotation_file(const Options& options) const {
  return under_root(options.get<std::string>("ann_file"));
}

std::string TextImages::locate(std::string_view name) const {
  return locate_listed(image_folder_, std::string(name));
}

bool TextImages::examine(const TextImage& image, const Polygon& polygon, std::size_t number) {
  const auto note = [&](const char* kind) {
    report({image.name, kind,
            fmt::format("text {}, from ({:g}, {:g})", number, polygon[0].x, polygon[0].y)});
  };
  if (polygon.size() < 3 || !std::ranges::all_of(polygon, is_near)) {
    note(polygon.size() < 3 ? "polygon of fewer than 3 corners, dropped"
                            : "polygon that is not finite, dropped");
    return false;
  }
  if (!is_simple(polygon)) {
    note(convex_hull(polygon).empty()
             ? "polygon without area, not trained on"
             : "polygon that crosses itself, trained on as its convex hull");
  } else if (image.size.width > 0 && clip(polygon, image.size).empty()) {
    note("polygon outside the image, not trained on");
  }
  return true;
}

void TextImages::add_image(TextImage image) {
  if (image.size.height <= 0 || image.size.width <= 0) image.size = {0, 0};
  std::vector<Region> kept;
  kept.reserve(image.regions.size());
  for (std::size_t number = 1; Region& region : image.regions) {
    region.text = visible_label(region.text);
    has_polygons_ |= !region.polygon.empty();
    if (region.pieces_left_out > 0) {
      report({image.name, "outline in several pieces, of which the first is used",
              fmt::format("text {}", number)});
    }
    if (region.polygon.empty() || examine(image, region.polygon, number)) {
      kept.push_back(std::move(region));
    }
    ++number;
  }
  image.regions = std::move(kept);
  const std::int64_t side = std::min(image.size.height, image.size.width);
  if ((drop_empty_ && image.regions.empty()) || (side > 0 && side < least_side_)) {
    ++filtered_;
  } else {
    images_.push_back(std::move(image));
  }
}

void TextImages::finish(const Options& options, const Context& context) {
  const std::string filtered =
      fmt::format("filter_cfg leaves out {} images that are too small or have no text", filtered_);
  if (images_.empty()) {
    options.fail({}, fmt::format("has no samples\n{}.",
                                 filtered_ > 0 ? filtered : "Its annotations list no images"));
  }
  if (filtered_ > 0) context.log.info("{}: {}", options.path(), filtered);
  items_ = read_indices(options, std::ssize(images_));
  if (items_.empty()) options.fail("indices", "leaves no samples");

  // A fraction repeats the first images once more than the others.
  const std::size_t listed = items_.size();
  const double count = options.get_or("repeat", 1.0, kPositive) * static_cast<double>(listed);
  if (count < 1 || count > std::max(kMostRepeated, static_cast<double>(listed))) {
    options.fail("repeat", fmt::format("makes {:g} samples, and there must be from 1 to {:g}",
                                       std::floor(count), kMostRepeated));
  }
  items_.resize(static_cast<std::size_t>(count));
  for (std::size_t i = listed; i < items_.size(); ++i) items_[i] = items_[i - listed];
}

void TextImages::fill(std::int64_t number, Sample& sample) const {
  sample.texts[kImagePath] = sample.name;
  if (const auto [height, width] = images_[number].size; width > 0) {
    sample.fields[kOriginalSize] = at::tensor({height, width}, at::kLong);
  }
}

Sample TextImages::load(std::int64_t index, RandomKey key) const {
  Sample sample{.name = name(index), .record = record(index)};
  blame(sample.name, [&] {
    fill(items_[index], sample);
    pipeline_.apply(sample, key);
    image_of(sample);
  });
  return sample;
}

std::vector<std::int64_t> TextImages::categories(std::int64_t index) const {
  return std::vector<std::int64_t>(has_polygons_ ? image(index).regions.size() : 0);
}

std::string TextImages::annotation_checksum() const {
  Checksum checksum;
  for (const std::int64_t item : items_) {
    for (const Region& region : images_[item].regions) {
      checksum.add(region.text).add_numbers(region.text.size(), region.ignored);
      for (const auto [x, y] : region.polygon) checksum.add_numbers(x, y);
    }
  }
  return checksum.text();
}

std::string TextImages::why_blank(std::int64_t index, const Sample& sample) const {
  const std::vector<Region>& regions = image(index).regions;
  const auto is_normalized = [](const Region& region) {
    return !region.polygon.empty() && Extent(region.polygon).is_within({2, 2});
  };
  if (!regions.empty() && std::ranges::all_of(regions, is_normalized)) {
    return "has polygons whose coordinates run from 0 to 1.\nThey must be in pixels.";
  }
  return why_pixels_are_blank(sample.fields.at(kImage), file(index));
}

Classes TextImages::classes() const { return has_polygons_ ? Classes{{"text"}, 1} : Classes{}; }

Measurements TextImages::measure(std::int64_t index, const Sample& sample) const {
  const std::vector<Region>& regions = image(index).regions;
  Measurements sizes = measure_image(sample);
  if (has_polygons_) sizes["texts per image"] = {static_cast<double>(regions.size())};
  for (const Region& region : regions) {
    if (region.polygon.empty()) {
      sizes["label length"].push_back(static_cast<double>(decode_utf8(region.text).size()));
    } else {
      const Extent extent(region.polygon);
      sizes["text width"].push_back(extent.high.x - extent.low.x);
      sizes["text height"].push_back(extent.high.y - extent.low.y);
    }
  }
  return sizes;
}

std::string TextImages::picture(std::int64_t index, const Sample& sample) const {
  const at::Tensor& pixels = sample.fields.at(kImage);
  const std::vector<Region>& annotated = image(index).regions;
  Picture picture(pixels, {});
  if (!has_polygons_ && annotated.size() == 1) picture.subtitle(annotated[0].text);
  if (sample.fields.contains(kPolygons)) {
    for (const Region& region : regions_of(sample)) {
      picture.outline(region.polygon, 0, region.ignored);
    }
  }
  return picture.to_png();
}

}  // namespace keel::text
