#include <ATen/ATen.h>

#include "models/data/image_task.h"
#include "models/tasks/segmentation/data/masked_images.h"
#include "models/tasks/segmentation/segmentation.h"

namespace keel::segmentation {
namespace {

// A host program's images and masks.
class MasksInMemory final : public MaskedImages {
 public:
  MasksInMemory(const Options& options, const Context& context, Samples samples)
      : MaskedImages(options, context, {.classes = samples.class_names}),
        type_(options.get<std::string>("type")),
        samples_(std::move(samples)) {
    set_items(options, samples_.count);
  }

 private:
  std::string image_name(std::int64_t item) const override {
    return fmt::format("{}[{}]", type_, item);
  }
  std::string mask_name(std::int64_t item) const override { return image_name(item); }

  void fill(std::int64_t item, Sample& sample) const override {
    const at::Tensor image = checked_image(samples_.get(item));
    sample.fields[kImage] = image;
    sample.fields[kOriginalSize] = at::tensor(image.sizes().slice(0, 2));
  }

  StoredMask read_mask(std::int64_t item) const override {
    const Fields fields = samples_.get(item);
    const at::Tensor* given = fields.find(kMask);
    if (!given || given->dim() != 2 || given->scalar_type() != at::kByte || given->numel() == 0) {
      throw InputError("needs {}, of [height, width] uint8", kMask);
    }
    const at::Tensor mask = given->cpu().contiguous();
    const auto* first = mask.const_data_ptr<std::uint8_t>();
    return {.size = size_of(mask), .values = {first, first + mask.numel()}};
  }

  std::string type_;
  Samples samples_;
};

}  // namespace

void add_samples(Registry& registry, std::string_view type, Samples samples) {
  add_dataset_of<MasksInMemory>(registry, type, std::move(samples));
}

}  // namespace keel::segmentation
