// ImgAugWrapper, with the augmenters of imgaug's that recipes for text use.

#include <cmath>
#include <functional>

#include <ATen/ATen.h>

#include "models/augment/transforms.h"
#include "models/image/opencv.h"
#include "models/tasks/text_detection/parts.h"
#include "models/text/geos.h"
#include "models/text/record.h"
#include "runtime/data/transform.h"

namespace keel::text_detection {
namespace {

using Augmenter = std::function<void(Sample&, Random&)>;

// Reads a number, or a range to draw from.
Range read_spread(const Options& options, std::string_view key, double fallback,
                  const Bounds& bounds) {
  const Node* node = options.take(key);
  if (node && node->get_if<Node::List>()) return read_range(options, key, {}, bounds);
  const double value = options.get_or(key, fallback, bounds);
  return {value, value};
}

Augmenter read_flip(const Options& options, Flip flip) {
  return [flip, chance = options.get_or("p", 1.0, kFraction)](Sample& sample, Random& random) {
    if (random.chance(chance)) flip_sample(sample, flip);
  };
}

// Rotates about the image's centre. The image keeps its size, and its new corners are filled.
Augmenter read_affine(const Options& options, const Filling& filling) {
  require_warping(options);
  const Range degrees = read_spread(options, "rotate", 0, {-360, 360});
  const Range scale = read_spread(options, "scale", 1, {0.01, 64});
  return [=](Sample& sample, Random& random) {
    const double angle = degrees.draw(random);
    const Size size = size_of(image_of(sample));
    warp_sample(sample, {rotation_about(middle_of(size), angle, scale.draw(random)), size},
                filling);
  };
}

Augmenter read_resize(const Options& options) {
  const Node* size = options.take("size");
  if (!size) options.fail_missing("size");
  if (const Node* last = size->child("1"); (last ? last : size)->get_if<std::int64_t>()) {
    options.fail("size", "must be factors, such as 3.0\nimgaug takes whole numbers for pixels.");
  }
  return [factors = read_spread(options, "size", 1, {0.01, 64})](Sample& sample, Random& random) {
    const double factor = factors.draw(random);
    const auto side = [&](int axis) {
      return std::max(std::lrint(static_cast<double>(image_of(sample).size(axis)) * factor), 1L);
    };
    resize_sample(sample, {side(0), side(1)}, {Resampling::Filter::bicubic});
  };
}

// A pixel's channels all get the same noise.
Augmenter read_noise(const Options& options) {
  return [deviations = read_spread(options, "scale", 0, {0, 255})](Sample& sample, Random& random) {
    const double deviation = deviations.draw(random);
    at::Tensor& image = image_of(sample);
    const at::Tensor noise = at::empty({image.size(0), image.size(1), 1});
    for (float& value : std::span(noise.data_ptr<float>(), noise.numel()))
      value = static_cast<float>(random.normal(0, deviation));
    image = image.is_floating_point() ? image + noise
                                      : (image + noise.round_()).clamp_(0, 255).to(image.dtype());
  };
}

Augmenter read_augmenter(const Options& options, const Filling& filling) {
  if (!options.has("cls")) options.fail_missing("cls");
  const std::string name =
      options.one_of("cls", {"Fliplr", "Flipud", "Affine", "Resize", "AdditiveGaussianNoise"});
  if (name == "AdditiveGaussianNoise") return read_noise(options);
  if (name == "Affine") return read_affine(options, filling);
  if (name == "Resize") return read_resize(options);
  return read_flip(options, {name == "Fliplr", name == "Flipud"});
}

// [Fliplr, 0.5] means {cls: Fliplr, p: 0.5}.
Node with_names(const Node& entry) {
  const auto* list = entry.get_if<Node::List>();
  if (!list || list->empty() || list->size() > 2) return entry;
  Node::Map named{{"cls", list->front()}};
  if (const auto* name = list->front().get_if<std::string>(); name && list->size() == 2) {
    const Named<const char*> first_options{{"Resize", "size"}, {"Affine", "scale"}};
    named[first_options.contains(*name) ? first_options.at(*name) : "p"] = list->back();
  }
  return {named, entry.origin};
}

class ImgAugWrapper final : public Transform {
 public:
  explicit ImgAugWrapper(const Options& options)
      : clips_(options.get_or("clip_polygons", true)),
        allows_empty_(options.get_or("allow_empty", false)) {
    options.inapplicable({"fix_poly_trans"});
    const Filling filling{read_colour(options, "pad_val")};
    const Node* entries = options.take("args");
    if (!entries) return;
    Node named = *entries;
    if (auto* list = named.get_if<Node::List>()) {
      for (Node& entry : *list) entry = with_names(entry);
    }
    const Node holder{Node::Map{{options.path("args"), named}}, named.origin};
    const Options own(holder);
    for (const Options& entry : own.sections(options.path("args"))) {
      augmenters_.push_back(read_augmenter(entry, filling));
    }
    own.finish();
  }

  void apply(Sample& sample, Random& random) const override {
    for (const Augmenter& augment : augmenters_) augment(sample, random);
    if (!sample.fields.contains(text::kPolygons)) return;
    if (clips_) {
      std::vector<text::Region> regions = text::regions_of(sample);
      const Size size = size_of(image_of(sample));
      for (text::Region& region : regions) region.polygon = text::clip(region.polygon, size);
      text::set_regions(sample, regions);
    }
    if (!allows_empty_ && sample.fields.at(text::kPolygons).size(0) == 0) {
      throw RejectedSample("ImgAugWrapper left no text in the image");
    }
  }

 private:
  bool clips_;
  bool allows_empty_;
  std::vector<Augmenter> augmenters_;
};

}  // namespace

void register_imgaug(Registry& registry) {
  registry.add<Transform, ImgAugWrapper>("mmocr.ImgAugWrapper");
}

}  // namespace keel::text_detection
