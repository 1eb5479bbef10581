#include <ATen/ATen.h>

#include "models/augment/instance_masks.h"
#include "models/data/class_names.h"
#include "models/data/image_task.h"
#include "models/tasks/detection/data/annotated_images.h"
#include "models/tasks/detection/detection.h"
#include "models/tasks/detection/fields.h"

namespace keel::detection {
namespace {

// A host program's images and boxes.
class BoxesInMemory final : public AnnotatedImages {
 public:
  BoxesInMemory(const Options& options, const Context& context, Samples samples)
      : AnnotatedImages(options, context), samples_(std::move(samples)) {
    const auto type = options.get<std::string>("type");
    const auto names = choose_class_names(options, context, {type, samples_.class_names});
    set_classes(type, names);
    for (std::int64_t item = 0; item < samples_.count; ++item) {
      const std::string name = fmt::format("{}[{}]", type, item);
      blame(name, [&] { add_sample(item, name, names); });
    }
    finish(options, context);
  }

  std::string file(std::int64_t /*index*/) const override { return {}; }

 private:
  void add_sample(std::int64_t item, const std::string& name,
                  const std::vector<std::string>& used) {
    const Fields fields = samples_.get(item);
    const at::Tensor* boxes = fields.find(kBoxes);
    const at::Tensor* labels = fields.find(kLabels);
    if (!boxes || !labels || labels->dim() != 1 || labels->is_floating_point() ||
        boxes->sizes() != at::IntArrayRef{labels->size(0), 4}) {
      throw InputError("needs {} of [n, 4], and {} of n integers", kBoxes, kLabels);
    }
    ImageRecord image{item, name, size_of(checked_image(fields))};
    const at::Tensor* masks = wants_masks() ? fields.find(kMaskRuns) : nullptr;
    if (wants_masks() &&
        (!masks ||
         masks->sizes() != at::IntArrayRef{labels->size(0), image.size.height, image.size.width})) {
      throw InputError("needs {} of [n, height, width], since the pipeline loads masks", kMaskRuns);
    }
    const at::Tensor all = boxes->cpu().to(at::kDouble);
    const auto corners = all.accessor<double, 2>();
    for (std::int64_t i = 0; i < corners.size(0); ++i) {
      const auto own = (*labels)[i].item<std::int64_t>();
      if (own < 0 || own >= std::ssize(samples_.class_names)) {
        throw InputError("label {} is outside the {} class_names", own,
                         samples_.class_names.size());
      }
      const std::int64_t label = std::ranges::find(used, samples_.class_names[own]) - used.begin();
      if (label == std::ssize(used)) continue;
      Instance instance{{corners[i][0], corners[i][1], corners[i][2], corners[i][3]}, label};
      if (masks)
        instance.mask = std::make_shared<const Segmentation>(
            Segmentation::encoding(RunMask::of_bitmap((*masks)[i].cpu()), image.size));
      add_box(image, std::move(instance), [&] { return fmt::format("box {}", i); });
    }
    const bool has_objects = !image.instances.empty();
    add_image(std::move(image), has_objects);
  }

  void fill(const ImageRecord& image, Sample& sample) const override {
    sample.fields[kImage] = checked_image(samples_.get(std::get<std::int64_t>(image.id)));
    sample.fields[kOriginalSize] = at::tensor({image.size.height, image.size.width});
  }

  Samples samples_;
};

}  // namespace

void add_samples(Registry& registry, std::string_view type, Samples samples) {
  add_dataset_of<BoxesInMemory>(registry, type, std::move(samples));
}

}  // namespace keel::detection
