// Transforms that make one sample of several. Each draws its numbers in upstream's order.
//
// Upstream's cached forms take their partners from the samples that a worker saw last, which no
// resumed run could repeat. Here every partner is drawn from the whole dataset by the sample's key.
#include <ATen/ATen.h>

#include "models/augment/instance_masks.h"
#include "models/augment/transforms.h"
#include "models/tasks/detection/fields.h"
#include "models/tasks/detection/transforms/boxes.h"
#include "models/tasks/detection/transforms/parts.h"

namespace keel::detection {
namespace {

using Stage = Partners::Stage;

// `where` names the transform that asks.
Sample draw_sample_for(const Sample& sample, Stage stage, Random& random,
                       const std::string& where) {
  if (!sample.partners) {
    throw InputError(
        "{} needs other samples, and this dataset offers none\nUse it with a detection dataset.",
        where);
  }
  Sample partner = sample.partners->draw(stage, random);
  if (stage == Stage::transformed || partner.fields.contains(kBoxes)) return partner;
  throw InputError(
      "{} needs a MultiImageMixDataset, whose own dataset loads the images and boxes\nWrap the "
      "dataset in one. CachedMosaic and CachedMixUp need none.",
      where);
}

std::string name_and_place(const Options& transform) {
  return fmt::format("{} ({})", transform.get<std::string>("type"), transform.where());
}

class Mixer : public Transform {
 protected:
  Mixer(const Options& options, Stage stage)
      : stage_(stage),
        scale_(options.has("img_scale") ? read_size(options, "img_scale", Order::width_first)
                                        : Size{640, 640}),
        filling_{read_colour(options, "pad_val", 114)},
        overhang_(read_overhang(options, "bbox_clip_border")),
        where_(name_and_place(options)) {
    if (stage == Stage::transformed) options.inapplicable({"max_cached_images", "random_pop"});
  }

  Size scale() const { return scale_; }
  const Filling& filling() const { return filling_; }
  Overhang overhang() const { return overhang_; }

  Sample draw_partner(const Sample& sample, Random& random) const {
    return draw_sample_for(sample, stage_, random, where_);
  }

  /// Makes the sample as large as fits in `img_scale`.
  void fit(Sample& sample) const {
    const auto room = [](std::int64_t most, std::int64_t side) {
      return static_cast<double>(most) / static_cast<double>(side);
    };
    const auto [height, width] = size_of(image_of(sample));
    scale_sample(sample, std::min(room(scale_.height, height), room(scale_.width, width)),
                 Overhang::keep);
  }

 private:
  Stage stage_;
  Size scale_;
  Filling filling_;
  Overhang overhang_;
  std::string where_;
};

// Four images around a point of a canvas of twice `img_scale`, from Bochkovskiy et al., 2020,
// "YOLOv4: Optimal Speed and Accuracy of Object Detection".
class Mosaic final : public Mixer {
 public:
  Mosaic(const Options& options, Stage stage)
      : Mixer(options, stage),
        centres_(read_range(options, "center_ratio_range", {0.5, 1.5}, {0, 2})),
        probability_(options.get_or("prob", 1.0, kFraction)) {}

  void apply(Sample& sample, Random& random) const override {
    if (!random.chance(probability_) && !random.wants_worst_case()) return;
    std::array parts{sample, draw_partner(sample, random), draw_partner(sample, random),
                     draw_partner(sample, random)};
    const auto x =
        static_cast<std::int64_t>(centres_.draw(random) * static_cast<double>(scale().width));
    const auto y =
        static_cast<std::int64_t>(centres_.draw(random) * static_cast<double>(scale().height));
    sample = blank_sample(std::move(sample), {2 * scale().height, 2 * scale().width}, filling());
    for (int corner = 0; Sample& part : parts) {
      fit(part);
      const auto [height, width] = size_of(image_of(part));
      paste_sample(sample, std::move(part), corner < 2 ? y - height : y,
                   corner % 2 == 0 ? x - width : x, overhang());
      ++corner;
    }
    drop_boxes_outside(sample);
  }

 private:
  Range centres_;
  double probability_;
};

// It rounds down. Two images of bytes never become floats, which would take four times the memory.
at::Tensor mean_in_bytes(const at::Tensor& a, const at::Tensor& b) {
  if (a.scalar_type() != at::kByte || b.scalar_type() != at::kByte)
    return (a.to(at::kFloat) + b).div_(2).clamp_(0, 255).to(at::kByte);
  at::Tensor mean = a.clone(at::MemoryFormat::Contiguous);
  const at::Tensor other = b.expand_as(a).contiguous();
  const std::span own(mean.data_ptr<std::uint8_t>(), mean.numel());
  std::ranges::transform(own, std::span(other.const_data_ptr<std::uint8_t>(), own.size()),
                         own.begin(),
                         [](int x, int y) { return static_cast<std::uint8_t>((x + y) / 2); });
  return mean;
}

// The mean of the image and another, with the objects of both, from Ge et al., 2021, "YOLOX:
// Exceeding YOLO Series in 2021".
class MixUp final : public Mixer {
 public:
  MixUp(const Options& options, Stage stage)
      : Mixer(options, stage),
        jitter_(read_range(options, "ratio_range", {0.5, 1.5}, {0, 16, true})),
        chance_of_no_flip_(options.get_or("flip_ratio", 0.5, kFraction)),
        tries_(options.get_or<std::int64_t>("max_iters", 15, {1, 1000})) {
    if (stage == Stage::transformed) probability_ = options.get_or("prob", 1.0, kFraction);
  }

  void apply(Sample& sample, Random& random) const override {
    const Size size = size_of(image_of(sample));
    if (probability_ && !random.chance(*probability_)) return;
    for (std::int64_t attempt = 0; attempt < tries_; ++attempt) {
      Sample partner = draw_partner(sample, random);
      if (boxes_of(partner).empty()) continue;
      jitter(partner, size, random);
      image_of(sample) = mean_in_bytes(image_of(sample), image_of(partner));
      append_instances(sample, partner);
      drop_boxes_outside(sample);
      return;
    }
  }

 private:
  // Scales and flips the partner at random, and cuts a piece of `size` from it.
  void jitter(Sample& partner, Size size, Random& random) const {
    const auto pad_to = [&](Size least) {
      const auto [height, width] = size_of(image_of(partner));
      pad_sample(partner,
                 {0, 0, std::max(least.width - width, 0L), std::max(least.height - height, 0L)},
                 filling());
    };
    const double factor = jitter_.draw(random);
    const bool flips = random.uniform() > chance_of_no_flip_;
    fit(partner);
    pad_to(scale());
    scale_sample(partner, factor, overhang());
    if (flips) flip_sample(partner, {.horizontal = true, .vertical = false});
    pad_to(size);
    const auto offset = [&](std::int64_t spare) { return spare > 0 ? random.below(spare) : 0; };
    const auto [height, width] = size_of(image_of(partner));
    crop_sample(partner, {offset(height - size.height), offset(width - size.width), size},
                overhang());
  }

  Range jitter_;
  double chance_of_no_flip_;  // Upstream's `flip_ratio` says the opposite of what it does.
  std::int64_t tries_;
  std::optional<double> probability_;
};

// Pastes some of another image's objects over the sample, from Ghiasi et al., 2021, "Simple
// Copy-Paste is a Strong Data Augmentation Method for Instance Segmentation".
class CopyPaste final : public Transform {
 public:
  explicit CopyPaste(const Options& options)
      : most_(options.get_or<std::int64_t>("max_num_pasted", 100, kCount)),
        box_tolerance_(options.get_or("bbox_occluded_thr", 10.0, kNonNegative)),
        area_above_(options.get_or<std::int64_t>("mask_occluded_thr", 300, kCountOrZero)),
        selects_(options.get_or("selected", true)),
        pastes_boxes_(options.get_or("paste_by_box", false)),
        where_(name_and_place(options)) {}

  void apply(Sample& sample, Random& random) const override {
    Sample drawn = draw_sample_for(sample, Stage::opened, random, where_);
    if (selects_) {
      const std::int64_t count = random.below(std::min(count_instances(drawn) + 1, most_));
      keep_instances(
          drawn,
          std::span<const std::int64_t>(random.permutation(count_instances(drawn))).first(count));
    }
    if (count_instances(drawn) == 0) return;
    const bool has_masks = sample.fields.contains(kMaskRuns);
    if (!has_masks && !pastes_boxes_) {
      throw InputError("{} needs masks\nSet with_mask in LoadAnnotations, or paste_by_box.",
                       where_);
    }
    if (!has_masks) {
      for (Sample* each : {&sample, &drawn}) set_masks(*each, masks_of_boxes(*each));
    }
    // An image of another size is laid over the sample's top left corner.
    Sample source = blank_sample(drawn, size_of(image_of(sample)), {});
    paste_sample(source, std::move(drawn), 0, 0, Overhang::clip);
    drop_boxes_outside(source);
    paste(sample, source);
    if (!has_masks) sample.fields.erase(kMaskRuns);
  }

 private:
  static std::vector<RunMask> masks_of_boxes(const Sample& sample) {
    const auto whole = [](float place) { return static_cast<std::int64_t>(place); };
    std::vector<RunMask> masks;
    for (const auto [left, top, right, bottom] : boxes_of(sample)) {
      const Box box{
          whole(top), whole(left), {whole(bottom) - whole(top), whole(right) - whole(left)}};
      masks.push_back(RunMask::of_box(box).shifted(0, 0, size_of(sample.fields.at(kImage))));
    }
    return masks;
  }

  void paste(Sample& sample, Sample& source) const {
    RunMask covered;
    for (const RunMask& mask : masks_of(source)) covered = covered.united(mask);
    at::Tensor& image = image_of(sample);
    const at::Tensor is_covered = covered.bitmap({0, 0, size_of(image)}).to(at::kBool).unsqueeze(2);
    image = at::where(is_covered, image_of(source), image);

    // An object stays if its box hardly changes, or enough of it is left.
    std::vector<RunMask> masks = masks_of(sample);
    for (RunMask& mask : masks) mask = mask.without(covered);
    set_masks(sample, masks);
    const at::Tensor before = std::exchange(sample.fields[kBoxes], boxes_around_masks(sample));
    const at::Tensor is_in_place = (sample.fields[kBoxes] - before).abs().le(box_tolerance_).all(1);
    std::vector<std::int64_t> kept;
    for (std::int64_t i = 0; i < std::ssize(masks); ++i) {
      if (is_in_place[i].item<bool>() || masks[i].area() > area_above_) kept.push_back(i);
    }
    keep_instances(sample, kept);
    append_instances(sample, source);
  }

  std::int64_t most_;
  double box_tolerance_;
  std::int64_t area_above_;
  bool selects_;
  bool pastes_boxes_;
  std::string where_;
};

template <class Kind>
void add_both_forms(Registry& registry, std::string_view name) {
  for (const Stage stage : {Stage::opened, Stage::transformed}) {
    registry.add<Transform>(fmt::format("mmdet.{}{}", stage == Stage::opened ? "" : "Cached", name),
                            [stage](const Options& options, const Transform::Context& /*context*/) {
                              return std::make_unique<Kind>(options, stage);
                            });
  }
}

}  // namespace

void register_mixing(Registry& registry) {
  add_both_forms<Mosaic>(registry, "Mosaic");
  add_both_forms<MixUp>(registry, "MixUp");
  registry.add<Transform, CopyPaste>("mmdet.CopyPaste");
}

}  // namespace keel::detection
