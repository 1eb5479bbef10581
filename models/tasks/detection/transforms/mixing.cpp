// Transforms that make one sample of several. Each draws its numbers in upstream's order.
//
// Upstream's cached forms take their partners from the samples that a worker saw last, which no
// resumed run could repeat. Here every partner is drawn from the whole dataset by the sample's key.
#include <ATen/ATen.h>

#include "models/augment/transforms.h"
#include "models/tasks/detection/fields.h"
#include "models/tasks/detection/transforms/boxes.h"
#include "models/tasks/detection/transforms/parts.h"

namespace keel::detection {
namespace {

using Stage = Partners::Stage;

class Mixer : public Transform {
 protected:
  Mixer(const Options& options, Stage stage)
      : stage_(stage),
        scale_(options.has("img_scale") ? read_size(options, "img_scale", Order::width_first)
                                        : Size{640, 640}),
        filling_{read_colour(options, "pad_val", 114)},
        overhang_(read_overhang(options, "bbox_clip_border")),
        where_(fmt::format("{} ({})", options.get<std::string>("type"), options.where())) {
    if (stage == Stage::transformed) options.inapplicable({"max_cached_images", "random_pop"});
  }

  Size scale() const { return scale_; }
  const Filling& filling() const { return filling_; }
  Overhang overhang() const { return overhang_; }

  Sample draw_partner(const Sample& sample, Random& random) const {
    if (!sample.partners) {
      throw InputError(
          "{} needs other samples, and this dataset offers none\nUse it with a detection dataset.",
          where_);
    }
    Sample partner = sample.partners->draw(stage_, random);
    if (stage_ == Stage::transformed || partner.fields.contains(kBoxes)) return partner;
    throw InputError(
        "{} needs a MultiImageMixDataset, whose own dataset loads the images and boxes\nWrap the "
        "dataset in one, or use CachedMosaic and CachedMixUp.",
        where_);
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
      at::Tensor& image = image_of(sample);
      image = (image.to(at::kFloat) + image_of(partner)).div_(2).clamp_(0, 255).to(at::kByte);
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
}

}  // namespace keel::detection
