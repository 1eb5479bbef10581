// MMDetection's own transforms. Those that every toolbox shares, such as Resize and RandomFlip, are
// in models/augment.

#include "models/tasks/detection/parts.h"
#include "models/tasks/detection/transforms/boxes.h"
#include "models/tasks/detection/transforms/parts.h"
#include "models/image/image.h"
#include "runtime/data/transform.h"

namespace keel::detection {
namespace {

class FilterAnnotations final : public Transform {
 public:
  explicit FilterAnnotations(const Options& options)
      : least_(options.tuple<double>("min_gt_bbox_wh", {1, 1}, {0, 1e9})),
        // Upstream's name says the opposite of what it does.
        rejects_emptied_(options.get_or("keep_empty", true)),
        where_(options.where()) {
    options.supports_only("by_box", "true");
    options.supports_only("by_mask", "false");
    options.inapplicable({"min_gt_mask_area"});
  }

  void apply(Sample& sample, Random& /*random*/) const override {
    if (boxes_of(sample).empty()) return;
    keep_boxes(sample, [&](const Rectangle& box) {
      return box.width() > static_cast<float>(least_[0]) &&
             box.height() > static_cast<float>(least_[1]);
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
  std::string where_;
};

// Upstream needs it to wrap a sample for the model. Here a sample is ready as it is.
class PackDetInputs final : public Transform {
 public:
  explicit PackDetInputs(const Options& options) { options.inapplicable({"meta_keys"}); }

  void apply(Sample& sample, Random& /*random*/) const override { image_of(sample); }
};

}  // namespace

void register_transforms(Registry& registry) {
  register_crops(registry);
  register_distortion(registry);
  registry.add<Transform, FilterAnnotations>("mmdet.FilterAnnotations");
  registry.add<Transform, PackDetInputs>("mmdet.PackDetInputs");
}

}  // namespace keel::detection
