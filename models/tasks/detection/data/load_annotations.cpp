#include "models/tasks/detection/data/load_annotations.h"

#include <ATen/ATen.h>

#include "models/augment/geometry.h"
#include "models/augment/instance_masks.h"
#include "models/tasks/detection/fields.h"

namespace keel::detection {

LoadAnnotations::LoadAnnotations(const Options& options)
    : loads_masks_(options.get_or("with_mask", false)) {
  for (const char* key : {"with_bbox", "with_label"}) options.supports_only(key, "true");
  for (const char* key : {"with_seg", "with_keypoints"}) options.supports_only(key, "false");
  options.supports_only("box_type", "hbox");
  options.supports_only("backend_args", "null");
  options.inapplicable({"reduce_zero_label", "ignore_index", "imdecode_backend"});
  if (loads_masks_) {
    fills_polygons_ = options.get_or("poly2mask", true);
  } else {
    options.inapplicable({"poly2mask"});
  }
}

void LoadAnnotations::apply(Sample& sample, Random& /*random*/) const {
  const ImageRecord& image = image_record(sample.record);
  const auto [across, down] = scale_factor_of(sample);
  const auto most = std::ssize(image.instances);
  const at::Tensor boxes = at::empty({most, 4}, at::kFloat);
  const at::Tensor labels = at::empty({most}, at::kLong);
  const at::Tensor ignored = at::empty({most}, at::kBool);
  auto* corner = boxes.data_ptr<float>();
  std::vector<const Instance*> loaded;
  for (const Instance& instance : image.instances) {
    const Corners box = instance.box.clipped(image.size);
    if (box.width() <= 0 || box.height() <= 0) continue;
    for (const double value :
         {box.left * across, box.top * down, box.right * across, box.bottom * down}) {
      *corner++ = static_cast<float>(value);
    }
    labels.data_ptr<std::int64_t>()[loaded.size()] = instance.label;
    ignored.data_ptr<bool>()[loaded.size()] = instance.ignored || (loads_masks_ && !instance.mask);
    loaded.push_back(&instance);
  }
  sample.fields[kBoxes] = boxes.narrow(0, 0, std::ssize(loaded));
  sample.fields[kLabels] = labels.narrow(0, 0, std::ssize(loaded));
  sample.fields[kIgnored] = ignored.narrow(0, 0, std::ssize(loaded));
  if (loads_masks_) add_masks(sample, loaded);
}

void LoadAnnotations::add_masks(Sample& sample,
                                const std::vector<const Instance*>& instances) const {
  const ImageRecord& image = image_record(sample.record);
  if (!image.has_masks) {
    throw InputError(
        "LoadAnnotations has with_mask, and the dataset has read no masks\nUse a dataset whose "
        "format "
        "has them, such as CocoDataset, and set with_mask in its own pipeline.");
  }
  const auto [across, down] = scale_factor_of(sample);
  const Size scaled = scale_size(image.size, down, across);
  const auto rows = nearest_lines(image.size.height, scaled.height, /*like_pillow=*/false);
  const auto columns = nearest_lines(image.size.width, scaled.width, /*like_pillow=*/false);
  std::vector<RunMask> masks(instances.size());
  std::vector<Outlines> polygons(instances.size());
  for (std::size_t i = 0; i < instances.size(); ++i) {
    const Segmentation* given = instances[i]->mask.get();
    if (!given) continue;
    if (fills_polygons_ || given->is_encoded()) {
      masks[i] = given->mask(image.size);
      if (scaled != image.size) masks[i] = masks[i].resampled(rows, columns);
    } else {
      polygons[i] = given->polygons;
    }
  }
  sample.fields[kMaskRuns] = pack_masks(masks);
  if (!fills_polygons_)
    sample.fields[kMaskOutlines] = pack_outlines(polygons) * at::tensor({1.0, 1.0, across, down});
}

}  // namespace keel::detection
