#include <array>

#include <ATen/ATen.h>

#include "models/tasks/detection/data/parts.h"
#include "models/tasks/detection/data/record.h"
#include "models/tasks/detection/fields.h"
#include "runtime/data/transform.h"

namespace keel::detection {
namespace {

// Turns the sample's record into fields. After a Resize, the boxes follow the image.
class LoadAnnotations final : public Transform {
 public:
  explicit LoadAnnotations(const Options& options) {
    for (const char* key : {"with_bbox", "with_label"}) options.supports_only(key, "true");
    for (const char* key : {"with_mask", "with_seg", "with_keypoints"}) {
      options.supports_only(key, "false");
    }
    options.supports_only("box_type", "hbox");
    options.supports_only("backend_args", "null");
    options.inapplicable({"poly2mask", "reduce_zero_label", "ignore_index", "imdecode_backend"});
  }

  void apply(Sample& sample, Random& /*random*/) const override {
    const ImageRecord& image = image_record(sample.record);
    std::array<double, 2> scale{1, 1};
    if (const at::Tensor* factor = sample.fields.find(kScaleFactor)) {
      std::copy_n(factor->const_data_ptr<double>(), 2, scale.begin());
    }
    const auto most = std::ssize(image.instances);
    const at::Tensor boxes = at::empty({most, 4}, at::kFloat);
    const at::Tensor labels = at::empty({most}, at::kLong);
    const at::Tensor ignored = at::empty({most}, at::kBool);
    auto* corner = boxes.data_ptr<float>();
    std::int64_t count = 0;
    for (const Instance& instance : image.instances) {
      const Corners box = instance.box.clipped(image.size);
      if (box.width() <= 0 || box.height() <= 0) continue;
      for (const double value :
           {box.left * scale[0], box.top * scale[1], box.right * scale[0], box.bottom * scale[1]}) {
        *corner++ = static_cast<float>(value);
      }
      labels.data_ptr<std::int64_t>()[count] = instance.label;
      ignored.data_ptr<bool>()[count++] = instance.ignored;
    }
    sample.fields[kBoxes] = boxes.narrow(0, 0, count);
    sample.fields[kLabels] = labels.narrow(0, 0, count);
    sample.fields[kIgnored] = ignored.narrow(0, 0, count);
  }
};

}  // namespace

void register_load_annotations(Registry& registry) {
  registry.add<Transform, LoadAnnotations>("mmdet.LoadAnnotations");
}

}  // namespace keel::detection
