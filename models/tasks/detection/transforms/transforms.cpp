// MMDetection's own transforms. Those that every toolbox shares, such as Resize and RandomFlip, are
// in models/augment.

#include "models/augment/transforms.h"

#include <cmath>
#include <numbers>

#include "models/augment/instance_masks.h"
#include "models/image/image.h"
#include "models/tasks/detection/parts.h"
#include "models/tasks/detection/transforms/boxes.h"
#include "models/tasks/detection/transforms/parts.h"
#include "runtime/data/transform.h"

namespace keel::detection {
namespace {

class FilterAnnotations final : public Transform {
 public:
  explicit FilterAnnotations(const Options& options)
      : least_(options.tuple<double>("min_gt_bbox_wh", {1, 1}, {0, 1e9})),
        // As upstream, `keep_empty: true` rejects a sample that loses all its boxes.
        rejects_emptied_(options.get_or("keep_empty", true)),
        by_box_(options.get_or("by_box", true)),
        where_(options.where()) {
    if (options.get_or("by_mask", false)) {
      least_area_ = options.get_or<std::int64_t>("min_gt_mask_area", 1, kCountOrZero);
      return;
    }
    if (!by_box_) options.fail("by_box", "and by_mask cannot both be false");
    options.inapplicable({"min_gt_mask_area"});
  }

  void apply(Sample& sample, Random& /*random*/) const override {
    if (boxes_of(sample).empty()) return;
    if (least_area_ && !sample.fields.contains(kMaskRuns)) {
      throw InputError("FilterAnnotations ({}) has by_mask, and the sample has no masks", where_);
    }
    const std::vector<RunMask> masks = least_area_ ? masks_of(sample) : std::vector<RunMask>();
    keep_boxes(sample, [&, first = boxes_of(sample).data()](const Rectangle& box) {
      if (least_area_ && masks[&box - first].area() < *least_area_) return false;
      return !by_box_ || (box.width() > static_cast<float>(least_[0]) &&
                          box.height() > static_cast<float>(least_[1]));
    });
    if (rejects_emptied_ && boxes_of(sample).empty()) {
      throw RejectedSample(fmt::format(
          "FilterAnnotations ({}) leaves no box\nLower min_gt_bbox_wh, or set keep_empty to false.",
          where_));
    }
  }

 private:
  std::vector<double> least_;
  bool rejects_emptied_;
  bool by_box_;
  std::string where_;
  std::optional<std::int64_t> least_area_;
};

// A rotation, a scaling, a shear and a shift, all about the image's top left corner, as upstream.
class RandomAffine final : public Transform {
 public:
  explicit RandomAffine(const Options& options)
      : most_rotation_(options.get_or("max_rotate_degree", 10.0, {0, 180})),
        most_shift_(options.get_or("max_translate_ratio", 0.1, kFraction)),
        scales_(read_range(options, "scaling_ratio_range", {0.5, 1.5}, {0, 64, true})),
        most_shear_(options.get_or("max_shear_degree", 2.0, {0, 44})),
        border_(options.tuple<std::int64_t>("border", {0, 0}, {-kImageSide.high, kImageSide.high})),
        filling_{read_colour(options, "border_val", 114)},
        overhang_(read_overhang(options, "bbox_clip_border")) {
    require_warping(options);
  }

  void apply(Sample& sample, Random& random) const override {
    const Size before = size_of(image_of(sample));
    const Size size{before.height + 2 * border_[1], before.width + 2 * border_[0]};
    if (size.height < 1 || size.width < 1) {
      throw InputError("RandomAffine's border leaves nothing of an image of {} x {}", before.width,
                       before.height);
    }
    const auto draw = [&](double most) { return random.uniform(-most, most); };
    const double degrees = draw(most_rotation_);
    const Affine turn = rotation_about({0, 0}, degrees, scales_.draw(random));
    const double shear_x = std::tan(draw(most_shear_) * std::numbers::pi / 180);
    const double shear_y = std::tan(draw(most_shear_) * std::numbers::pi / 180);
    const double right = draw(most_shift_) * static_cast<double>(size.width);
    const double down = draw(most_shift_) * static_cast<double>(size.height);
    const Affine motion{turn[0] + shear_x * turn[3], turn[1] + shear_x * turn[4], right,
                        turn[3] + shear_y * turn[0], turn[4] + shear_y * turn[1], down};
    warp_sample(sample, {.motion = motion, .size = size, .minds_half_pixel = false}, filling_,
                overhang_);
    drop_boxes_outside(sample);
  }

 private:
  double most_rotation_;
  double most_shift_;
  Range scales_;
  double most_shear_;
  std::vector<std::int64_t> border_;  // Added at each side: x, then y.
  Filling filling_;
  Overhang overhang_;
};

}  // namespace

void register_transforms(Registry& registry) {
  register_crops(registry);
  register_distortion(registry);
  register_mixing(registry);
  registry.add<Transform, FilterAnnotations>("mmdet.FilterAnnotations");
  registry.add<Transform, RandomAffine>("mmdet.RandomAffine");
  registry.add<Transform, PackInputs>("mmdet.PackDetInputs");
}

}  // namespace keel::detection
