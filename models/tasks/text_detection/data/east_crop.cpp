// The random crop of Zhou et al., 2017, "EAST: An Efficient and Accurate Scene Text Detector". It
// matches MMOCR 0.x's EastRandomCrop.

#include <algorithm>
#include <cmath>

#include "models/augment/transforms.h"
#include "models/tasks/text_detection/parts.h"
#include "models/text/record.h"
#include "runtime/data/transform.h"

namespace keel::text_detection {
namespace {

// The places along one axis of an image that no text covers.
class FreePlaces {
 public:
  FreePlaces(std::int64_t side, const std::vector<text::Extent>& texts, double Point::* axis) {
    // Upstream's slices count a negative place from the far end.
    const auto place_of = [&](Point corner) {
      const std::int64_t place = std::lrint(corner.*axis);
      return std::clamp(place < 0 ? place + side : place, 0L, side);
    };
    std::vector<bool> covered(side);
    for (const text::Extent& extent : texts) {
      const std::int64_t first = place_of(extent.low);
      std::fill(covered.begin() + first, covered.begin() + std::max(first, place_of(extent.high)),
                true);
    }
    for (std::int64_t place = 0; place < side; ++place) {
      if (covered[place]) continue;
      if (places_.empty() || places_.back() != place - 1) gaps_.push_back(std::ssize(places_));
      places_.push_back(place);
    }
  }

  bool empty() const { return places_.empty(); }

  // Two places in order. Among three or more gaps, upstream first draws two, and never the last.
  std::pair<std::int64_t, std::int64_t> draw(Random& random) const {
    const std::int64_t choices = std::ssize(gaps_) - 1;
    if (choices < 2) {
      return std::minmax(
          {between(0, std::ssize(places_), random), between(0, std::ssize(places_), random)});
    }
    const std::int64_t one = random.below(choices);
    const std::int64_t other = random.below(choices);
    return std::minmax({between(gaps_[one], gaps_[one + 1], random),
                        between(gaps_[other], gaps_[other + 1], random)});
  }

 private:
  std::int64_t between(std::int64_t begin, std::int64_t end, Random& random) const {
    return places_[begin + random.below(end - begin)];
  }

  std::vector<std::int64_t> places_;
  // Where each run of neighbouring places starts in `places_`.
  std::vector<std::int64_t> gaps_;
};

bool touches(const text::Extent& extent, const Box& box) {
  const auto reaches = [](double low, double high, std::int64_t start, std::int64_t length) {
    return high >= static_cast<double>(start) && low <= static_cast<double>(start + length);
  };
  return reaches(extent.low.x, extent.high.x, box.left, box.size.width) &&
         reaches(extent.low.y, extent.high.y, box.top, box.size.height);
}

class EastRandomCrop final : public Transform {
 public:
  explicit EastRandomCrop(const Options& options)
      : size_(options.has("target_size") ? read_size(options, "target_size", Order::width_first)
                                         : Size{640, 640}),
        tries_(options.get_or<std::int64_t>("max_tries", 10, {0, 10'000})),
        least_share_(options.get_or("min_crop_side_ratio", 0.1, kFraction)),
        filling_{read_colour(options, "pad_val")} {}

  void apply(Sample& sample, Random& random) const override {
    std::vector<text::Region> regions = text::regions_of(sample);
    const Box box = draw_box(size_of(image_of(sample)), regions, random);
    const auto height = static_cast<double>(box.size.height);
    const auto width = static_cast<double>(box.size.width);
    const double scale = std::min(static_cast<double>(size_.height) / height,
                                  static_cast<double>(size_.width) / width);
    const Size fitted{std::max(static_cast<std::int64_t>(height * scale), 1L),
                      std::max(static_cast<std::int64_t>(width * scale), 1L)};
    crop_sample(sample, box);
    resize_sample(sample, fitted, {});
    pad_sample(sample,
               {.right = size_.width - fitted.width, .bottom = size_.height - fitted.height},
               filling_);

    // Polygons move by the scale itself, and not by the rounded size. They are not cut.
    for (text::Region& region : regions) {
      for (Point& corner : region.polygon) {
        corner = {(corner.x - static_cast<double>(box.left)) * scale,
                  (corner.y - static_cast<double>(box.top)) * scale};
      }
      if (!touches(text::Extent(region.polygon), {0, 0, fitted})) region.polygon.clear();
    }
    text::set_regions(sample, regions);
  }

 private:
  // The box cuts no text and touches one, where ignored texts do not count. Otherwise it is the
  // whole image.
  Box draw_box(Size whole, const std::vector<text::Region>& regions, Random& random) const {
    std::vector<text::Extent> texts;
    for (const text::Region& region : regions) {
      if (!region.ignored) texts.emplace_back(region.polygon);
    }
    const FreePlaces columns(whole.width, texts, &Point::x);
    const FreePlaces rows(whole.height, texts, &Point::y);
    const auto is_long = [&](std::int64_t side, std::int64_t of) {
      return side > 0 && static_cast<double>(side) >= least_share_ * static_cast<double>(of);
    };
    for (std::int64_t i = 0; i < tries_ && !columns.empty() && !rows.empty(); ++i) {
      const auto [left, right] = columns.draw(random);
      const auto [top, bottom] = rows.draw(random);
      const Box box{top, left, {bottom - top, right - left}};
      if (is_long(box.size.width, whole.width) && is_long(box.size.height, whole.height) &&
          std::ranges::any_of(texts, [&](const auto& extent) { return touches(extent, box); })) {
        return box;
      }
    }
    return {0, 0, whole};
  }

  Size size_;
  std::int64_t tries_;
  double least_share_;
  Filling filling_;
};

}  // namespace

void register_east_crop(Registry& registry) {
  registry.add<Transform, EastRandomCrop>("mmocr.EastRandomCrop");
}

}  // namespace keel::text_detection
