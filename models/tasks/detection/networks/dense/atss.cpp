// Zhang et al., 2020, "Bridging the Gap Between Anchor-based and Anchor-free Detection via Adaptive
// Training Sample Selection". It matches MMDetection's ATSSHead and ATSSAssigner.
#include <limits>

#include "models/losses/matching_rules.h"
#include "models/ops/boxes/measures.h"
#include "models/tasks/detection/networks/dense/centerness_head.h"
#include "models/tasks/detection/networks/detector.h"

namespace keel::detection {
namespace {

// Each object looks at the `topk` nearest priors of every level, and takes those whose IoU is a
// standard deviation above their mean. With `alpha`, the head's predictions are rated instead, as
// in Chen et al., 2021, "Disentangle Your Dense Object Detector".
class AtssAssigner final : public Assigner {
 public:
  AtssAssigner(const Options& options, const Context& context)
      : nearest_(options.get<std::int64_t>("topk", {1, 1024})),
        alpha_(options.find<double>("alpha", kFraction)),
        ignored_above_(options.get_or("ignore_iof_thr", -1.0, {-1, 1})) {
    require_iou_calculator(options, "BboxOverlaps2D");
    if (context.for_proposals)
      options.fail("type", "needs the levels of a dense head, and this head has proposals");
  }

  at::Tensor assign(const Candidates& candidates, const ImageMetas& images) const override {
    if (!candidates.priors) throw InputError("ATSSAssigner needs the levels of a dense head");
    const at::Tensor ignored = ignored_above_ > 0 ? in_ignored_regions(candidates, images)
                                                  : at::zeros_like(candidates.usable);
    // Priors that are ignored come last, and those that are not usable do not count at all.
    const at::Tensor least_distances = (ignored.to(at::kFloat) * kFarAway)
                                           .masked_fill_(~candidates.usable, kInfinity)
                                           .unsqueeze(1);
    const CandidatePredictions predicted =
        alpha_ ? candidates.predictions() : CandidatePredictions{};

    const at::Tensor matches =
        assign_by_merit(images, [&](const at::Tensor& objects, const at::Tensor& labels) {
          const at::Tensor places = nearest_priors(*candidates.priors, objects, least_distances);
          const auto take = [&](const at::Tensor& values) {
            return take_each(values, places.flatten(1)).unflatten(1, places.sizes().slice(1));
          };
          const at::Tensor priors = take(candidates.boxes);
          const at::Tensor usable = take(candidates.usable);
          const at::Tensor boxes = objects.unsqueeze(2);

          at::Tensor merits =
              iou_of(alpha_ ? take(predicted.boxes).to(at::kFloat) : priors, boxes).squeeze(3);
          if (alpha_) {
            const at::Tensor own_class =
                labels.clamp_min(0).unsqueeze(2).expand_as(places).unsqueeze(3);
            const at::Tensor scores =
                take(predicted.logits).gather(3, own_class).squeeze(3).to(at::kFloat).sigmoid();
            merits = scores.pow(1 - *alpha_) * merits.pow(*alpha_);
          }
          const at::Tensor is_inside = distances_to_sides(centres_of(priors), boxes).amin(3) > 0.01;
          const at::Tensor taken = usable & is_inside & (merits >= threshold(merits, usable));
          return merits
              .new_full({places.size(0), places.size(1), candidates.usable.size(1)}, -kInfinity)
              .scatter_(2, places, merits.masked_fill(~taken, -kInfinity));
        });
    return matches.masked_fill_(ignored & (matches == kBackground), kUndecided)
        .masked_fill_(~candidates.usable, kExcluded);
  }

 private:
  static constexpr double kInfinity = std::numeric_limits<double>::infinity();
  static constexpr double kFarAway = 1e8;

  // [N, A]: the priors that lie in an ignored region by more than `ignore_iof_thr`.
  at::Tensor in_ignored_regions(const Candidates& candidates, const ImageMetas& images) const {
    ImageMetas regions = images;
    regions.labels = at::where(images.labels == kIgnoredRegion, 0, kNoObject);
    const at::Tensor priors = candidates.boxes.unsqueeze(1);
    const at::Tensor matches =
        assign_by_merit(regions, [&](const at::Tensor& boxes, const at::Tensor& /*labels*/) {
          const at::Tensor shares = (intersection_of(priors, boxes.unsqueeze(2)) /
                                     area_of(sides_of(priors)).clamp_min(1e-6))
                                        .squeeze(3);
          return shares.masked_fill_(shares <= ignored_above_, -kInfinity);
        });
    return matches != kBackground;
  }

  // [N, g, K]: the places of the priors nearest to each object, from all levels.
  at::Tensor nearest_priors(const Priors& priors, const at::Tensor& objects,
                            const at::Tensor& least_distances) const {
    const at::Tensor from = centres_of(priors.boxes.to(at::kFloat));
    const at::Tensor to = centres_of(objects);
    const auto squared = [&](int axis) {
      return (from.select(1, axis) - to.narrow(2, axis, 1)).square_();
    };
    const at::Tensor distances = at::maximum(squared(0).add_(squared(1)).sqrt_(), least_distances);
    std::vector<at::Tensor> places;
    for (std::int64_t first = 0; const std::int64_t count : priors.per_level) {
      const at::Tensor level = distances.narrow(2, first, count);
      places.push_back(std::get<1>(level.topk(std::min(nearest_, count), 2, /*largest=*/false)) +
                       first);
      first += count;
    }
    return at::cat(places, 2);
  }

  // [N, g, 1]: the mean plus the standard deviation of the `merits` that are `counted`.
  static at::Tensor threshold(const at::Tensor& merits, const at::Tensor& counted) {
    const at::Tensor count = counted.sum(2, true);
    const at::Tensor mean = (merits.to(at::kDouble) * counted).sum(2, true) / count;
    const at::Tensor variance = ((merits - mean).square() * counted).sum(2, true) / (count - 1);
    return mean.to(at::kFloat) + variance.sqrt().to(at::kFloat);
  }

  std::int64_t nearest_;
  std::optional<double> alpha_;
  double ignored_above_;
};

class AtssHead final : public CenternessHead {
 public:
  AtssHead(const Options& options, const Context& context)
      : CenternessHead(options, context, Defaults(kDefaults), kInit) {
    add_layers(options, {.prefix = "atss_",
                         .kernel_size = read_prediction_kernel(options, 3),
                         .centerness_on_boxes = true});
  }

  Fields loss(const Output& output, const ImageMetas& images,
              const ForwardContext& context) const override {
    const Targets targets = targets_for(output, images, context);
    const at::Tensor count = target_builder().normalizer(targets);
    const at::Tensor centerness = wanted_centerness(output, targets);
    const at::Tensor box_sum = regression().loss(targets.sampled.take(output.deltas), targets,
                                                 at::ones_like(count), centerness);
    return {{"loss_cls", class_loss(output, targets, count)},
            {"loss_bbox", box_sum / centerness.sum().clamp_min_(1)},
            {"loss_centerness", centerness_loss(output, targets, centerness, count)}};
  }

 private:
  // These are the values of upstream's recipe for COCO.
  static constexpr const char* kDefaults = R"(
anchor_generator:
  {octave_base_scale: 8, scales_per_octave: 1, ratios: [1], strides: [8, 16, 32, 64, 128]}
assigner: {type: ATSSAssigner, topk: 9}
bbox_coder: {target_stds: [0.1, 0.1, 0.2, 0.2]}
loss_cls: {type: FocalLoss, use_sigmoid: true}
loss_bbox: {type: GIoULoss, loss_weight: 2})";
  static constexpr const char* kInit = R"({type: Normal, layer: Conv2d, std: 0.01,
    override: {type: Normal, name: atss_cls, std: 0.01, bias_prob: 0.01}})";
};

}  // namespace

void register_atss(Registry& registry) {
  registry.add<Assigner, AtssAssigner>("mmdet.ATSSAssigner");
  registry.add<DenseHead, AtssHead>("mmdet.ATSSHead");
  add_single_stage_detector(registry, "mmdet.ATSS", "ATSSHead");
}

}  // namespace keel::detection
