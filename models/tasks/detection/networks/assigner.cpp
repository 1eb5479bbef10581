#include "models/tasks/detection/networks/assigner.h"

#include <limits>

#include <ATen/ATen.h>

#include "models/losses/matching_rules.h"
#include "models/ops/boxes/boxes.h"

namespace keel::detection {
namespace {

// MaxIoUAssigner: fixed thresholds on the IoU, as in Faster R-CNN.
class MaxIouAssigner final : public Assigner {
 public:
  explicit MaxIouAssigner(const Options& options)
      : rules_(read_matching_rules(options, "BboxOverlaps2D")) {}

  at::Tensor assign(const Candidates& candidates, const ImageMetas& images) const override {
    return match_boxes(candidates.boxes, candidates.usable, images.objects, images.labels, rules_);
  }

  double least_overlap() const override { return rules_.least_overlap(); }

 private:
  MatchingRules rules_;
};

}  // namespace

void for_few_objects(const ImageMetas& images,
                     const std::function<void(std::int64_t first, const ImageMetas& some)>& visit) {
  constexpr std::int64_t kObjectsAtOnce = 64;
  for (std::int64_t first = 0; first < images.labels.size(1); first += kObjectsAtOnce) {
    ImageMetas some = images;
    for (at::Tensor* field : {&some.objects, &some.labels, &some.mask_centres}) {
      if (field->defined()) *field = field->slice(1, first, first + kObjectsAtOnce);
    }
    visit(first, some);
  }
}

at::Tensor of_own_class(const at::Tensor& values, const ImageMetas& some) {
  return take_each(values.mT(), some.labels.clamp_min(0));
}

at::Tensor assign_by_merit(const ImageMetas& images, const MeritFunction& merit_of) {
  constexpr double kRuledOut = -std::numeric_limits<double>::infinity();
  at::Tensor greatest;
  at::Tensor matches;
  for_few_objects(images, [&](std::int64_t first, const ImageMetas& some) {
    const at::Tensor merits = merit_of(some.objects, some.labels);
    const auto [merit, object] =
        merits.masked_fill_(some.labels.lt(0).unsqueeze(2), kRuledOut).max(1);
    matches = first == 0 ? object : at::where(merit > greatest, object + first, matches);
    greatest = first == 0 ? merit : at::maximum(merit, greatest);
  });
  return matches.masked_fill_(greatest == kRuledOut, kBackground);
}

void register_max_iou_assigner(Registry& registry) {
  registry.add<Assigner, MaxIouAssigner>("mmdet.MaxIoUAssigner");
}

}  // namespace keel::detection
