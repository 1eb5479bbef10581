#include "models/augment/transforms.h"

#include <algorithm>
#include <cmath>

#include "models/tasks/text_detection/parts.h"
#include "models/text/geos.h"
#include "models/text/record.h"
#include "runtime/data/transform.h"

namespace keel::text_detection {
namespace {

// The lines across one axis of an image at which it can be cut without cutting a text.
class Cuts {
 public:
  explicit Cuts(std::int64_t side) : side_(side), free_(side + 1, true) {}

  // `stays` marks the text that the crop must hold.
  void avoid(double low, double high, bool stays) {
    const auto first = std::clamp(std::lround(std::floor(low)), 0L, side_);
    const auto last = std::clamp(std::lround(std::ceil(high)), 0L, side_);
    std::fill(free_.begin() + first, free_.begin() + last, false);
    if (stays) held_ = {first, last};
  }

  std::pair<std::int64_t, std::int64_t> draw(double least_share, Random& random) const {
    const auto least = static_cast<std::int64_t>(static_cast<double>(side_) * least_share);
    const std::int64_t before = std::min(side_ + 1 - least, held_.first);
    const std::int64_t start =
        pick([&](std::int64_t at) { return at == 0 || (free_[at] && at < before); }, random);
    const std::int64_t from = std::max({start + least, held_.second, start + 1});
    return {start, pick([&](std::int64_t at) { return at == side_ || (free_[at] && at >= from); },
                        random)};
  }

 private:
  // Picks a gap and then a place in it, so that a narrow gap between two lines is as likely as a
  // wide margin.
  std::int64_t pick(const auto& allows, Random& random) const {
    std::vector<std::pair<std::int64_t, std::int64_t>> gaps;
    for (std::int64_t at = 0; at <= side_; ++at) {
      if (!allows(at)) continue;
      if (gaps.empty() || gaps.back().second != at) gaps.emplace_back(at, at);
      ++gaps.back().second;
    }
    const auto [begin, end] = gaps[random.below(std::ssize(gaps))];
    return begin + random.below(end - begin);
  }

  std::int64_t side_;
  std::vector<bool> free_;
  std::pair<std::int64_t, std::int64_t> held_;
};

// MMOCR's RandomCrop: the crop holds at least one text, and cuts through none.
class CropBetweenTexts final : public Transform {
 public:
  explicit CropBetweenTexts(const Options& options)
      : least_share_(options.get_or("min_side_ratio", 0.4, kFraction)) {}

  void apply(Sample& sample, Random& random) const override {
    std::vector<text::Region> regions = text::regions_of(sample);
    if (regions.empty()) return;
    const auto [height, width] = size_of(image_of(sample));
    Cuts columns(width);
    Cuts rows(height);
    const text::Region* held = &regions[random.below(std::ssize(regions))];
    for (const text::Region& region : regions) {
      const text::Extent extent(region.polygon);
      columns.avoid(extent.low.x, extent.high.x, &region == held);
      rows.avoid(extent.low.y, extent.high.y, &region == held);
    }
    const auto [left, right] = columns.draw(least_share_, random);
    const auto [top, bottom] = rows.draw(least_share_, random);
    const Size size{bottom - top, right - left};
    crop_sample(sample, {top, left, size});

    // A text is now all inside or all outside, but for the rounding of one at the image's edge.
    regions = text::regions_of(sample);
    for (text::Region& region : regions) region.polygon = text::clip(region.polygon, size);
    text::set_regions(sample, regions);
  }

 private:
  double least_share_;
};

// LoadOCRAnnotations has already mended every polygon, so this only rejects samples without text.
class FixInvalidPolygon final : public Transform {
 public:
  explicit FixInvalidPolygon(const Options& options) {
    options.supports_only("mode", "fix");
    options.inapplicable({"min_poly_points", "fix_from_bbox"});
  }

  void apply(Sample& sample, Random& /*random*/) const override {
    if (text::regions_of(sample).empty()) throw RejectedSample("FixInvalidPolygon found no text");
  }
};

class RemoveIgnored final : public Transform {
 public:
  explicit RemoveIgnored(const Options& /*options*/) {}

  void apply(Sample& sample, Random& /*random*/) const override {
    std::vector<text::Region> regions = text::regions_of(sample);
    std::erase_if(regions, [](const text::Region& region) { return region.ignored; });
    if (regions.empty()) throw RejectedSample("RemoveIgnored left no text");
    text::set_regions(sample, regions);
  }
};

}  // namespace

void register_transforms(Registry& registry) {
  registry.add<Transform, CropBetweenTexts>("mmocr.RandomCrop");
  registry.add<Transform, FixInvalidPolygon>("mmocr.FixInvalidPolygon");
  registry.add<Transform, RemoveIgnored>("mmocr.RemoveIgnored");
}

}  // namespace keel::text_detection
