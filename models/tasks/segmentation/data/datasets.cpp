#include "models/tasks/segmentation/data/masked_images.h"
#include "models/tasks/segmentation/data/parts.h"
#include "models/tasks/segmentation/parts.h"

namespace keel::segmentation {
namespace {

// The dataset has read this step's options too, since masks are also read outside the pipeline.
class LoadAnnotations final : public Transform {
 public:
  explicit LoadAnnotations(const Options& options) : options_(options) {}

  void apply(Sample& sample, Random& /*random*/) const override {
    const MaskRecord record = mask_record(sample.record);
    if (record.coding().loading() != options_) {
      throw InputError(
          "LoadAnnotations ({}) is within another step\nList it in the pipeline itself.",
          options_.where);
    }
    image_of(sample);
    const auto sides = sample.fields.at(kOriginalSize).accessor<std::int64_t, 1>();
    const Size image{sides[0], sides[1]};
    const StoredMask mask = record.read();
    if (mask.size != image) {
      throw InputError(
          "{}: the mask is {} x {}, and its image {} is {} x {}\n{}", record.name(),
          mask.size.width, mask.size.height, sample.name, image.width, image.height,
          mask.size == Size{image.width, image.height}
              ? "Images are turned by their EXIF orientation, and masks are not. If the mask is of "
                "the pixels as stored, set color_type to color_ignore_orientation in "
                "LoadImageFromFile."
              : "Resize the mask to its image, with nearest-neighbour interpolation.");
    }
    sample.fields[kMask] = record.labels(mask);
  }

 private:
  LoadingOptions options_;
};

}  // namespace

void register_datasets(Registry& registry) {
  register_file_datasets(registry);
  register_generated_dataset(registry);
  registry.add<Transform, LoadAnnotations>("mmseg.LoadAnnotations");
}

}  // namespace keel::segmentation
