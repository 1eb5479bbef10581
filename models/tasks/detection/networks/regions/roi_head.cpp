// The second stage of Girshick, 2015, "Fast R-CNN", and the chain of them in Cai and Vasconcelos,
// 2018, "Cascade R-CNN: Delving into High Quality Object Detection". It matches MMDetection's
// StandardRoIHead and CascadeRoIHead.
#include "models/tasks/detection/networks/regions/roi_head.h"

#include <ATen/ATen.h>

#include "models/augment/transforms.h"
#include "models/nn/init_config.h"
#include "models/tasks/detection/networks/detector.h"
#include "models/tasks/detection/networks/regions/box_head.h"
#include "models/tasks/detection/networks/regions/mask_head.h"
#include "models/tasks/detection/networks/regions/roi_extractor.h"
#include "runtime/core/timeline.h"

namespace keel::detection {
namespace {

// Upstream's initialisation does not reach the mask heads of a cascade, so their layers keep
// PyTorch's defaults.
class MaskHeadList final : public Layer {
 public:
  void initialize(const InitContext& /*context*/) override {}
};

// The regions that get a mask, out of N images' R each, as one list.
struct MaskedRegions {
  /// Takes those that are true in `flags` [N, R]. The list has others too, unless it is `exact`.
  MaskedRegions(const at::Tensor& flags, bool exact) : per_image(flags.size(1)) {
    constexpr std::int64_t kStep = 8;  // So that the convolutions meet few different shapes.
    const at::Tensor all = flags.flatten();
    const std::int64_t count = slots_needed(all, all.size(0), exact);
    slots = true_first(all, exact ? count : std::min(divide_up(count, kStep) * kStep, all.size(0)));
    is_real = all.index_select(0, slots);
  }

  /// [N, R, ...] to [M, ...].
  at::Tensor pick(const at::Tensor& values) const {
    return values.flatten(0, 1).index_select(0, slots);
  }
  at::Tensor images() const { return slots.div(per_image, "floor"); }

  at::Tensor features(const RoiExtractor& extractor, const Features& maps,
                      const at::Tensor& boxes) const {
    return extractor.extract(maps, boxes)
        .permute({0, 2, 3, 1})
        .index_select(0, slots)
        .permute({0, 3, 1, 2});
  }

  std::int64_t per_image;
  at::Tensor slots;
  at::Tensor is_real;
};

// Each stage samples among the boxes that the one before has corrected. StandardRoIHead is one
// stage.
class StagedRoiHead final : public RoiHead {
 public:
  StagedRoiHead(const Options& options, const Context& context, bool is_cascade)
      : init_(options),
        is_cascade_(is_cascade),
        post_processor_(context.test_cfg, {.score_thr = true, .min_bbox_size = false}) {
    options.supports_only("shared_head", "null");
    const auto count = is_cascade ? options.get<std::int64_t>("num_stages", {1, 16}) : 1;
    if (context.train_cfgs.size() != 1 && std::ssize(context.train_cfgs) != count) {
      options.fail({}, fmt::format("has {} stages, and train_cfg.rcnn has {}", count,
                                   context.train_cfgs.size()));
    }
    std::vector<double> weights{1};
    if (is_cascade) {
      if (!options.has("stage_loss_weights")) options.fail_missing("stage_loss_weights");
      weights = options.tuple("stage_loss_weights", std::vector<double>(count), kNonNegative);
    }
    for (std::int64_t i = 0; i < count; ++i) add_stage(options, context, count, weights[i]);
    if (!has_masks()) options.supports_only("mask_roi_extractor", "null");
    mask_threshold_ = context.test_cfg.get_or("mask_thr_binary", 0.5, kFraction);
    if (!has_masks()) context.test_cfg.inapplicable({"mask_thr_binary"});
  }

  std::int64_t class_count() const override { return stages_.back().box_head->class_count(); }
  ImageMetas::Extras extras() const override {
    return {has_masks() ? ImageMetas::Extras::Masks::as_loaded : ImageMetas::Extras::Masks::none};
  }
  Json mask_notes() const override {
    return has_masks() ? Json{{"mask_threshold", mask_threshold_}} : Json();
  }
  void initialize(const InitContext& context) override { init_.apply(*this, context); }

  Fields raw_outputs(const Features& maps, const Detections& proposals, const ImageMetas& images,
                     const ForwardContext& context) const override {
    Detections regions = proposals;
    const auto [logits, deltas] = run_stages(maps, regions, images, context);
    return {{"logits", logits}, {"deltas", deltas}, {"proposals", regions.boxes}};
  }

  Fields loss(const Features& maps, const Detections& proposals, const ImageMetas& images,
              const ForwardContext& context) const override {
    Fields losses;
    Candidates candidates{proposals.boxes, proposals.labels.ge(0)};
    for (std::int64_t i = 0; i < std::ssize(stages_); ++i) {
      const Stage& stage = stages_[i];
      const RandomKey key = context.key.fold(path());
      const Targets targets =
          stage.target_builder.build(candidates, images, class_count(), i == 0 ? key : key.fold(i));
      const at::Tensor is_real = targets.sampled.matches.ge(kBackground);
      const BoxHead::Output output = run_box_head(stage, maps, targets.priors, is_real, context);
      Fields own = stage.box_head->loss(output, targets);
      if (has_masks()) own["loss_mask"] = mask_loss(stage, maps, targets, images, context);
      if (!is_cascade_) return own;
      for (const auto& [name, value] : own) {
        losses[fmt::format("s{}.{}", i, name)] =
            name.starts_with("loss") ? value * stage.loss_weight : value;
      }
      if (i + 1 == std::ssize(stages_)) break;
      // The objects that a sampler added come after the candidates, and are not passed on.
      const at::Tensor were_given =
          at::arange(candidates.usable.size(1) + images.labels.size(1), images.labels.options())
              .lt(candidates.usable.size(1))
              .expand({is_real.size(0), -1});
      candidates = {stage.box_head->refine(output, targets.priors, targets.labels, images),
                    is_real & targets.sampled.take(were_given).narrow(1, 0, is_real.size(1))};
    }
    return losses;
  }

  Detections detect(const Features& maps, const Detections& proposals, const ImageMetas& images,
                    const ForwardContext& context) const override {
    Detections regions = proposals;
    const BoxHead::Output output = run_stages(maps, regions, images, context);
    Detections found = post_processor_.select(
        stages_.back().box_head->detect(output, regions, images).scaled(images.to_original));
    if (has_masks() && images.keeps_masks_small) {
      const auto pool = [&](const RoiExtractor& own) { return own.extract(maps, found.boxes); };
      found.masks["box_masks"] = mask_probabilities(pool, found.labels.flatten(), context)
                                     .unflatten(0, found.labels.sizes());
    } else if (has_masks()) {
      found.set_masks(predict_masks(maps, found, images, context), images.original_sizes);
    }
    return found;
  }

 private:
  struct Stage {
    TargetBuilder target_builder;
    double loss_weight;
    std::shared_ptr<RoiExtractor> extractor;
    std::shared_ptr<BoxHead> box_head{};
    std::shared_ptr<RoiExtractor> mask_extractor{};
    std::shared_ptr<MaskHead> mask_head{};
    bool has_soft_mask_targets = false;
  };

  bool has_masks() const { return stages_.front().mask_head != nullptr; }

  // A cascade's heads are in lists, which have the names of a single stage's heads.
  template <class Head>
  std::shared_ptr<Head> adopt_head(const std::string& name, std::unique_ptr<Head> head) {
    if (!is_cascade_) return adopt(name, std::move(head));
    using List = std::conditional_t<std::is_same_v<Head, MaskHead>, MaskHeadList, Layer>;
    if (!named_children().contains(name)) add<List>(name);
    auto& list = dynamic_cast<Layer&>(*named_children()[name]);
    return list.adopt(std::to_string(list.children().size()), std::move(head));
  }

  void add_stage(const Options& options, const Context& context, std::int64_t count,
                 double loss_weight) {
    const Registry& registry = context.registry;
    const auto own = [&, number = stages_.size()](const std::vector<Options>& sections) {
      return sections[std::min(number, sections.size() - 1)];
    };
    const auto section = [&](std::string_view key) {
      const std::vector<Options> sections = options.one_or_many_sections(key);
      if (sections.size() > 1 && std::ssize(sections) != count) {
        options.fail(
            key, fmt::format("has {} entries, and there are {} stages", sections.size(), count));
      }
      return sections.empty() ? options.section(key) : own(sections);
    };
    const auto extractor_in = [&](std::string_view key) {
      if (!options.has(key)) options.fail_missing(key);
      return registry.build<RoiExtractor>(section(key), {context.in_channels},
                                          "SingleRoIExtractor");
    };

    const Options train_cfg = own(context.train_cfgs);
    const Assigner::Context use{.registry = registry, .for_proposals = true};
    Stage stage{
        {registry.build<Assigner>(train_cfg.required_section("assigner"), use, "MaxIoUAssigner"),
         train_cfg, use},
        loss_weight,
        extractor_in("bbox_roi_extractor")};
    stage.box_head = adopt_head(
        "bbox_head", registry.build<BoxHead>(section("bbox_head"),
                                             {registry, stage.extractor->shape(), context.classes},
                                             "Shared2FCBBoxHead"));
    const std::int64_t classes = stages_.empty() ? stage.box_head->class_count() : class_count();
    const auto require_classes = [&](const char* key, std::int64_t own_classes) {
      if (own_classes != classes)
        section(key).fail("num_classes",
                          fmt::format("must be {}, as in the first bbox_head", classes));
    };
    require_classes("bbox_head", stage.box_head->class_count());
    if (options.has("mask_head")) {
      stage.mask_extractor =
          options.has("mask_roi_extractor") ? extractor_in("mask_roi_extractor") : stage.extractor;
      stage.mask_head = adopt_head(
          "mask_head",
          registry.build<MaskHead>(section("mask_head"),
                                   {registry, stage.mask_extractor->shape(), context.classes},
                                   "FCNMaskHead"));
      if (!section("mask_head").get_or("class_agnostic", false))
        require_classes("mask_head", stage.mask_head->class_count());
      stage.has_soft_mask_targets = train_cfg.get_or("soft_mask_target", false);
      const Size size = stage.mask_head->mask_size();
      if (train_cfg.has("mask_size") &&
          read_size(train_cfg, "mask_size", Order::height_first) != size) {
        train_cfg.fail(
            "mask_size",
            fmt::format("must be the size of the mask head's output, {} x {}\nIt may be left out.",
                        size.height, size.width));
      }
    } else {
      train_cfg.inapplicable({"mask_size"});
    }
    stages_.push_back(std::move(stage));
  }

  BoxHead::Output run_box_head(const Stage& stage, const Features& maps, const at::Tensor& boxes,
                               const at::Tensor& is_real, const ForwardContext& context) const {
    return stage.box_head->forward(context.output(*this, stage.extractor->extract(maps, boxes)),
                                   is_real, context);
  }

  // The last stage's deltas, and the mean of all stages' logits. It leaves the last stage's boxes
  // in `regions`.
  BoxHead::Output run_stages(const Features& maps, Detections& regions, const ImageMetas& images,
                             const ForwardContext& context) const {
    BoxHead::Output output;
    at::Tensor sum;
    for (const Stage& stage : stages_) {
      output = run_box_head(stage, maps, regions.boxes, regions.labels.ge(0), context);
      sum = sum.defined() ? sum + output.logits : output.logits;
      if (&stage != &stages_.back())
        regions.boxes = stage.box_head->refine(output, regions.boxes, {}, images);
    }
    return {sum / std::ssize(stages_), output.deltas};
  }

  static at::Tensor mask_loss(const Stage& stage, const Features& maps, const Targets& all,
                              const ImageMetas& images, const ForwardContext& context) {
    const Targets targets = all.objects_first(
        slots_needed(all.is_object, stage.target_builder.most_objects(all, images)));
    const MaskedRegions regions(targets.is_object, takes_batch_statistics(*stage.mask_head));
    const at::Tensor logits =
        stage.mask_head->forward(regions.features(*stage.mask_extractor, maps, targets.priors),
                                 regions.pick(targets.labels), context);
    const at::Tensor image_of = regions.images();
    const at::Tensor shares = crop_masks(
        images.masks, ImageMetas::mask_numbers(image_of, regions.pick(targets.sampled.matches)),
        regions.pick(targets.priors), images.mask_extents.index_select(0, image_of), logits.size(1),
        logits.size(2));
    return stage.mask_head->loss(logits, stage.has_soft_mask_targets ? shares : shares.ge(0.5),
                                 regions.is_real);
  }

  // The mean of all stages' masks, for the regions that `pool` takes from the maps.
  at::Tensor mask_probabilities(const std::function<at::Tensor(const RoiExtractor&)>& pool,
                                const at::Tensor& labels, const ForwardContext& context) const {
    std::vector<at::Tensor> of_stages;
    of_stages.reserve(stages_.size());
    for (const Stage& stage : stages_) {
      of_stages.push_back(
          stage.mask_head->forward(pool(*stage.mask_extractor), labels, context).sigmoid());
    }
    return at::stack(of_stages).mean(0);
  }

  // Each mask is pasted on the host straight into runs.
  std::vector<std::vector<RunMask>> predict_masks(const Features& maps, const Detections& found,
                                                  const ImageMetas& images,
                                                  const ForwardContext& context) const {
    constexpr std::int64_t kBoxesAtOnce = 128;
    const at::Tensor in_input = found.scaled(images.to_original.reciprocal()).boxes;
    const at::Tensor is_found = found.labels.ge(0);
    const std::int64_t most = slots_needed(is_found, is_found.size(1), /*exact=*/true);
    const auto sizes = images.original_sizes.accessor<std::int64_t, 2>();
    std::vector<std::vector<RunMask>> masks(is_found.size(0));
    for (std::int64_t first = 0; first < most; first += kBoxesAtOnce) {
      const auto some = [&](const at::Tensor& all) {
        return all.slice(1, first, std::min(first + kBoxesAtOnce, most));
      };
      const MaskedRegions regions(some(is_found), /*exact=*/false);
      const auto pool = [&](const RoiExtractor& extractor) {
        return regions.features(extractor, maps, some(in_input));
      };
      const at::Tensor probabilities =
          mask_probabilities(pool, regions.pick(some(found.labels)), context).cpu();
      const at::Tensor all_boxes = regions.pick(some(found.boxes)).to(at::kCPU, at::kDouble);
      const auto boxes = all_boxes.accessor<double, 2>();
      const at::Tensor image_of = regions.images().cpu();
      for (std::int64_t i = 0, count = regions.is_real.sum().item<std::int64_t>(); i < count; ++i) {
        const auto image = image_of[i].item<std::int64_t>();
        masks[image].push_back(paste_mask(probabilities[i],
                                          {boxes[i][0], boxes[i][1], boxes[i][2], boxes[i][3]},
                                          {sizes[image][0], sizes[image][1]}, mask_threshold_));
      }
    }
    return masks;
  }

  InitConfig init_;
  bool is_cascade_;
  PostProcessor post_processor_;
  double mask_threshold_;
  std::vector<Stage> stages_;
};

}  // namespace

void register_roi_heads(Registry& registry) {
  registry.add<RoiExtractor, RoiExtractor>("mmdet.SingleRoIExtractor");
  registry.add<MaskHead, MaskHead>("mmdet.FCNMaskHead");
  const auto add_box_head = [&](std::string_view name, BoxHead::Depths depths) {
    registry.add<BoxHead>(name, [depths](const Options& options, const BoxHead::Context& context) {
      return std::make_unique<BoxHead>(options, context, depths);
    });
  };
  add_box_head("mmdet.Shared2FCBBoxHead", {.convolutions = 0, .linear_layers = 2});
  add_box_head("mmdet.Shared4Conv1FCBBoxHead", {.convolutions = 4, .linear_layers = 1});
  for (const bool is_cascade : {false, true}) {
    registry.add<RoiHead>(is_cascade ? "mmdet.CascadeRoIHead" : "mmdet.StandardRoIHead",
                          [is_cascade](const Options& options, const RoiHead::Context& context) {
                            return std::make_unique<StagedRoiHead>(options, context, is_cascade);
                          });
  }
}

}  // namespace keel::detection
