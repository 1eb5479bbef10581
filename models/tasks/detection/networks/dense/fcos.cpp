// Tian et al., 2019, "FCOS: Fully Convolutional One-Stage Object Detection". It matches
// MMDetection's FCOSHead.
#include <limits>

#include "models/ops/boxes/measures.h"
#include "models/tasks/detection/networks/dense/centerness_head.h"
#include "models/tasks/detection/networks/detector.h"

namespace keel::detection {
namespace {

// A point gets the smallest object that it lies in, among those whose size suits its level.
class FcosAssigner final : public Assigner {
 public:
  FcosAssigner(const Options& head, const PriorGenerator& points) {
    const auto ranges = head.get_or<std::vector<std::vector<double>>>(
        "regress_ranges", {{-1, 64}, {64, 128}, {128, 256}, {256, 512}, {512, 1e8}});
    if (ranges.size() != points.strides().size()) {
      head.fail("regress_ranges",
                fmt::format("needs a range for each of the {} strides", points.strides().size()));
    }
    for (const std::vector<double>& range : ranges) {
      if (range.size() != 2 || range[0] > range[1])
        head.fail("regress_ranges", "must list pairs that go from low to high");
      least_reach_.push_back(range[0]);
      most_reach_.push_back(range[1]);
    }
    const double radius = head.get_or("center_sample_radius", 1.5, kPositive);
    if (!head.get_or("center_sampling", false)) return;
    for (const double stride : points.strides()) radii_.push_back(radius * stride);
  }

  // As upstream, the points in a batch's padding count as background.
  at::Tensor assign(const Candidates& candidates, const ImageMetas& images) const override {
    const Priors& points = *candidates.priors;
    const at::Tensor least_reach = points.by_level(least_reach_);
    const at::Tensor most_reach = points.by_level(most_reach_);
    const at::Tensor radii = radii_.empty() ? at::Tensor() : points.by_level(radii_);
    return assign_by_merit(images, [&](const at::Tensor& objects, const at::Tensor& /*labels*/) {
      // On each axis a point is `off` from the centre, so the sides are half - off and half + off
      // away.
      const auto offsets = [&](int axis) {
        const at::Tensor low = objects.narrow(2, axis, 1).to(points.boxes.dtype());
        const at::Tensor high = objects.narrow(2, axis + 2, 1).to(points.boxes.dtype());
        const at::Tensor off = (points.boxes.select(1, axis) - (low + high) / 2).abs_();
        return std::pair{off, (high - low) / 2};
      };
      const auto [off_x, half_x] = offsets(0);
      const auto [off_y, half_y] = offsets(1);
      const at::Tensor reach = at::maximum(half_x + off_x, half_y + off_y);
      at::Tensor suits =
          (off_x < half_x) & (off_y < half_y) & (reach >= least_reach) & (reach <= most_reach);
      if (radii.defined()) suits &= at::maximum(off_x, off_y) < radii;
      return at::where(suits, -area_of(sides_of(objects)),
                       -std::numeric_limits<double>::infinity());
    });
  }

 private:
  // For each level: the range of a point's distance to the farthest side of its object, and under
  // `center_sampling` how far it may be from the centre.
  std::vector<double> least_reach_;
  std::vector<double> most_reach_;
  std::vector<double> radii_;
};

class FcosHead final : public CenternessHead {
 public:
  FcosHead(const Options& options, const Context& context)
      : CenternessHead(options, without_train_cfg(options, context), Defaults(kDefaults), kInit,
                       {make_points(options, context),
                        std::make_unique<FcosAssigner>(options, *make_points(options, context))}),
        in_strides_(options.get_or("norm_on_bbox", false)) {
    options.supports_only("dcn_on_last_conv", "false");
    options.supports_only("cls_predictor_cfg", "null");
    add_layers(options, {.prefix = "conv_",
                         .tower_bias = read_conv_bias(options, "conv_bias"),
                         .centerness_on_boxes = options.get_or("centerness_on_reg", false)});
  }

  Fields loss(const Output& output, const ImageMetas& images,
              const ForwardContext& context) const override {
    const Targets targets = targets_for(output, images, context);
    const at::Tensor count = targets.is_object.sum().clamp_min_(1);
    const at::Tensor centerness = wanted_centerness(output, targets);
    return {{"loss_cls", class_loss(output, targets, count)},
            {"loss_bbox", regression().loss(targets.sampled.take(output.deltas), targets,
                                            centerness.sum().clamp_min_(1e-6), centerness)},
            {"loss_centerness", centerness_loss(output, targets, centerness, count)}};
  }

 private:
  static constexpr const char* kDefaults = R"(
bbox_coder: {type: DistancePointBBoxCoder}
loss_cls: {type: FocalLoss, use_sigmoid: true}
loss_bbox: {type: IoULoss})";
  static constexpr const char* kInit = R"({type: Normal, layer: Conv2d, std: 0.01,
    override: {type: Normal, name: conv_cls, std: 0.01, bias_prob: 0.01}})";

  // Upstream's head reads nothing of the detector's train_cfg, which many configs have all the
  // same.
  static Context without_train_cfg(const Options& options, Context context) {
    for (const std::string& key : context.train_cfg.keys()) context.train_cfg.inapplicable({key});
    options.supports_only("train_cfg", "null");
    context.train_cfg = options.section("train_cfg");
    return context;
  }

  static std::unique_ptr<PriorGenerator> make_points(const Options& options,
                                                     const Context& context) {
    return std::make_unique<PointGenerator>(
        options, PriorGenerator::Context{std::ssize(context.in_channels)}, 0.5,
        std::vector<std::int64_t>{4, 8, 16, 32, 64});
  }

  // The deltas are distances in pixels.
  LevelMaps forward_level(const at::Tensor& map, std::size_t level,
                          const ForwardContext& context) const override {
    LevelMaps maps = CenternessHead::forward_level(map, level, context);
    maps.deltas = in_strides_ ? maps.deltas.clamp_min(0) * priors().strides()[level]
                              : maps.deltas.clamp_max(kMostExponent).exp();
    return maps;
  }

  bool in_strides_;
};

}  // namespace

void register_fcos(Registry& registry) {
  registry.add<DenseHead, FcosHead>("mmdet.FCOSHead");
  add_single_stage_detector(registry, "mmdet.FCOS", "FCOSHead");
}

}  // namespace keel::detection
