// MMOCR's transforms that serve both of its tasks.

#include "models/augment/transforms.h"

#include <ATen/ATen.h>

#include "models/augment/colour_jitter.h"
#include "models/augment/transforms.h"
#include "models/text/geos.h"
#include "models/text/parts.h"
#include "models/text/record.h"
#include "runtime/data/transform.h"

namespace keel::text {
namespace {

// Labels stay in the sample's record, where the model and the metrics find them.
class LoadOcrAnnotations final : public Transform {
 public:
  explicit LoadOcrAnnotations(const Options& options)
      : with_polygon_(options.get_or("with_polygon", false)),
        clips_(options.get_or("clip_polygons", true)) {
    options.inapplicable({"with_bbox", "with_label", "with_text"});
  }

  void apply(Sample& sample, Random& /*random*/) const override {
    if (!with_polygon_) return;
    const Size size = size_of(image_of(sample));
    const Point scale = scale_factor_of(sample);
    std::vector<Region> regions = text_image_of(sample.record).regions;
    for (Region& region : regions) {
      if (region.polygon.empty()) {
        throw InputError("a text has no polygon\nThese are annotations for recognition.");
      }
      if (!is_simple(region.polygon)) region.polygon = convex_hull(region.polygon);
      for (Point& corner : region.polygon) corner = {corner.x * scale.x, corner.y * scale.y};
      if (clips_) region.polygon = clip(region.polygon, size);
    }
    set_regions(sample, regions);
  }

 private:
  bool with_polygon_;
  bool clips_;
};

// The loading step for a dataset that has decoded the image itself.
class LoadImageFromArray final : public Transform {
 public:
  explicit LoadImageFromArray(const Options& options)
      : grey_(options.one_of("color_type", {"color", "grayscale"}) == "grayscale") {
    options.inapplicable({"imdecode_backend", "to_float32", "ignore_empty", "min_size"});
  }

  void apply(Sample& sample, Random& /*random*/) const override {
    at::Tensor& image = image_of(sample);
    // Upstream takes the channels for RGB, and its weights were trained on that grey.
    if (grey_ && image.size(2) == 3) image = bgr_to_grey(image.flip(2));
  }

 private:
  bool grey_;
};

// torchvision's, with mirrored edges.
class GaussianBlur final : public Transform {
 public:
  explicit GaussianBlur(const Options& options)
      : side_(options.get<std::int64_t>("kernel_size", {1, 255})),
        sigmas_(options.one_or_many<double>("sigma", {0.1, 2}, {1e-3, 1e3})) {
    if (side_ % 2 == 0) options.fail("kernel_size", "must be odd");
    if (sigmas_.empty() || sigmas_.size() > 2) options.fail("sigma", "must be a number or a range");
  }

  void apply(Sample& sample, Random& random) const override {
    const double sigma = random.uniform(sigmas_.front(), sigmas_.back());
    const std::int64_t reach = side_ / 2;
    const at::Tensor weights =
        (at::arange(-reach, reach + 1, at::kFloat) / sigma).square().div(-2).softmax(0);
    at::Tensor& image = image_of(sample);
    at::Tensor pixels =
        pad_image(image, {reach, reach, reach, reach}, {.mode = Filling::Mode::reflect})
            .to(at::kFloat);
    for (const int axis : {0, 1}) pixels = (pixels.unfold(axis, side_, 1) * weights).sum(3);
    image = (image.is_floating_point() ? pixels : pixels.round_().to(image.dtype())).contiguous();
  }

 private:
  std::int64_t side_;
  std::vector<double> sigmas_;
};

}  // namespace

void register_transforms(Registry& registry) {
  registry.add<Transform, LoadOcrAnnotations>("mmocr.LoadOCRAnnotations");
  registry.add<Transform, LoadImageFromArray>("mmocr.LoadImageFromNDArray");
  registry.add<Transform, PackInputs>("mmocr.PackTextDetInputs");
  registry.add<Transform, PackInputs>("mmocr.PackTextRecogInputs");
  registry.add<Transform>(
      "mmocr.TorchVisionWrapper",
      [](const Options& options,
         const Transform::Context& /*context*/) -> std::unique_ptr<Transform> {
        if (!options.has("op")) options.fail_missing("op");
        if (options.one_of("op", {"ColorJitter", "GaussianBlur"}) == "GaussianBlur")
          return std::make_unique<GaussianBlur>(options);
        return std::make_unique<ColorJitter>(options);
      });
}

}  // namespace keel::text
