// Transforms that crop an image or expand its canvas. They draw random numbers in upstream's order.

#include <algorithm>
#include <optional>

#include "models/augment/instance_masks.h"
#include "models/augment/transforms.h"
#include "models/tasks/detection/fields.h"
#include "models/tasks/detection/transforms/boxes.h"
#include "models/tasks/detection/transforms/parts.h"
#include "runtime/data/transform.h"

namespace keel::detection {
namespace {

std::int64_t whole_part(double value) { return static_cast<std::int64_t>(value); }

Rectangle rectangle_of(const Box& box) {
  return {static_cast<float>(box.left), static_cast<float>(box.top),
          static_cast<float>(box.left + box.size.width),
          static_cast<float>(box.top + box.size.height)};
}

float shared_area(const Rectangle& a, const Rectangle& b) {
  return std::max(std::min(a.right, b.right) - std::max(a.left, b.left), 0.0F) *
         std::max(std::min(a.bottom, b.bottom) - std::max(a.top, b.top), 0.0F);
}

float iou(const Rectangle& a, const Rectangle& b) {
  const float shared = shared_area(a, b);
  return shared / (a.width() * a.height() + b.width() * b.height() - shared);
}

bool holds_centre(const Rectangle& patch, const Rectangle& box) {
  const float x = (box.left + box.right) / 2;
  const float y = (box.top + box.bottom) / 2;
  return patch.left < x && x < patch.right && patch.top < y && y < patch.bottom;
}

class RandomCrop final : public Transform {
 public:
  explicit RandomCrop(const Options& options)
      : type_(options.choice("crop_type",
                             {{"absolute", Type::absolute},
                              {"absolute_range", Type::absolute_range},
                              {"relative", Type::relative},
                              {"relative_range", Type::relative_range}},
                             Type::absolute)),
        may_be_empty_(options.get_or("allow_negative_crop", false)),
        overhang_(read_overhang(options, "bbox_clip_border")),
        recomputes_boxes_(options.get_or("recompute_bbox", false)),
        where_(options.where()) {
    if (!options.has("crop_size")) options.fail_missing("crop_size");
    if (type_ == Type::absolute || type_ == Type::absolute_range) {
      sides_ = options.tuple<std::int64_t>("crop_size", {1, 1}, kImageSide);
    } else {
      shares_ = options.tuple<double>("crop_size", {1, 1}, {0, 1, true});
    }
    if (type_ == Type::absolute_range && sides_[0] > sides_[1]) {
      options.fail("crop_size", "must go from low to high, for an absolute_range");
    }
  }

  void apply(Sample& sample, Random& random) const override {
    const Size whole = size_of(image_of(sample));
    const Size size = choose_size(whole, random);
    const Box patch =
        random_box(whole, {std::max(size.height, 1L), std::max(size.width, 1L)}, random);
    crop_sample(sample, patch, overhang_);
    const Rectangle image = rectangle_of({0, 0, patch.size});
    keep_boxes(sample, [&](const Rectangle& box) { return shared_area(box, image) > 0; });
    if (!may_be_empty_ && sample.fields.contains(kBoxes) && boxes_of(sample).empty()) {
      throw RejectedSample(fmt::format(
          "RandomCrop ({}) leaves no box\nRaise crop_size, or set allow_negative_crop to true.",
          where_));
    }
    if (recomputes_boxes_ && sample.fields.contains(kMaskRuns))
      sample.fields[kBoxes] = boxes_around_masks(sample);
  }

 private:
  enum class Type : std::uint8_t { absolute, absolute_range, relative, relative_range };

  // Upstream reads `crop_size` as (width, height), but as (height, width) for relative_range.
  Size choose_size(Size whole, Random& random) const {
    if (type_ == Type::absolute) return {sides_[1], sides_[0]};
    if (type_ == Type::relative) return scale_size(whole, shares_[1], shares_[0]);
    if (type_ == Type::relative_range) {
      const double vertical = random.uniform(shares_[0], 1);
      return scale_size(whole, vertical, random.uniform(shares_[1], 1));
    }
    const auto side = [&](std::int64_t most) {
      const std::int64_t low = std::min(sides_[0], most);
      return low + random.below(std::min(sides_[1], most) - low + 1);
    };
    return {side(whole.height), side(whole.width)};
  }

  Type type_;
  bool may_be_empty_;
  Overhang overhang_;
  bool recomputes_boxes_;
  std::string where_;
  std::vector<std::int64_t> sides_;
  std::vector<double> shares_;
};

// SSD's crop: draws a minimum IoU, then a crop that overlaps every box by that much. One of the
// draws leaves the image whole.
class MinIoURandomCrop final : public Transform {
 public:
  explicit MinIoURandomCrop(const Options& options)
      : least_ious_(options.one_or_many<double>("min_ious", {0.1, 0.3, 0.5, 0.7, 0.9}, kFraction)),
        least_share_(options.get_or("min_crop_size", 0.3, kFraction)),
        overhang_(read_overhang(options, "bbox_clip_border")) {
    least_ious_.insert(least_ious_.begin(), 1);
    least_ious_.push_back(0);
  }

  void apply(Sample& sample, Random& random) const override {
    const Size whole = size_of(image_of(sample));
    while (true) {
      const double least_iou = least_ious_[random.below(std::ssize(least_ious_))];
      if (least_iou == 1) return;
      for (int attempt = 0; attempt < kAttempts; ++attempt) {
        const std::optional<Box> patch = propose(whole, random);
        if (!patch || !suits(rectangle_of(*patch), boxes_of(sample), least_iou)) continue;
        keep_boxes(sample, std::bind_front(holds_centre, rectangle_of(*patch)));
        crop_sample(sample, *patch, overhang_);
        return;
      }
    }
  }

 private:
  static constexpr int kAttempts = 50;

  std::optional<Box> propose(Size whole, Random& random) const {
    const auto full_width = static_cast<double>(whole.width);
    const auto full_height = static_cast<double>(whole.height);
    const double width = random.uniform(least_share_ * full_width, full_width);
    const double height = random.uniform(least_share_ * full_height, full_height);
    if (2 * height < width || height > 2 * width) return std::nullopt;
    // As upstream, the offset is drawn between the spare room and 1, not 0.
    const double left = random.uniform(full_width - width, 1);
    const double top = random.uniform(full_height - height, 1);
    const Size size{std::min(whole_part(top + height), whole.height) - whole_part(top),
                    std::min(whole_part(left + width), whole.width) - whole_part(left)};
    if (size.height <= 0 || size.width <= 0) return std::nullopt;
    return Box{whole_part(top), whole_part(left), size};
  }

  static bool suits(const Rectangle& patch, std::span<const Rectangle> boxes, double least_iou) {
    const auto overlaps = [&](const Rectangle& box) { return iou(patch, box) >= least_iou; };
    return boxes.empty() || (std::ranges::all_of(boxes, overlaps) &&
                             std::ranges::any_of(boxes, std::bind_front(holds_centre, patch)));
  }

  std::vector<double> least_ious_;
  double least_share_;
  Overhang overhang_;
};

// Puts the image anywhere on a larger canvas.
class Expand final : public Transform {
 public:
  explicit Expand(const Options& options)
      : filling_{read_colour(options, "mean")},
        ratios_(read_range(options, "ratio_range", {1, 4}, {1, 64})),
        probability_(options.get_or("prob", 0.5, kFraction)) {
    if (options.get_or("to_rgb", true)) std::ranges::reverse(filling_.colour);
    options.inapplicable({"seg_ignore_label"});
  }

  void apply(Sample& sample, Random& random) const override {
    const Size size = size_of(image_of(sample));
    if (!random.chance(probability_)) return;
    const double ratio = ratios_.draw(random);
    const auto margins = [&](std::int64_t side) {
      const double spare = static_cast<double>(side) * ratio - static_cast<double>(side);
      const std::int64_t before = whole_part(random.uniform(0, spare));
      return std::pair{before, whole_part(spare) - before};
    };
    const auto [left, right] = margins(size.width);
    const auto [top, bottom] = margins(size.height);
    pad_sample(sample, {left, top, right, bottom}, filling_);
  }

 private:
  Filling filling_;
  Range ratios_;
  double probability_;
};

}  // namespace

void register_crops(Registry& registry) {
  registry.add<Transform, RandomCrop>("mmdet.RandomCrop");
  registry.add<Transform, MinIoURandomCrop>("mmdet.MinIoURandomCrop");
  registry.add<Transform, Expand>("mmdet.Expand");
}

}  // namespace keel::detection
