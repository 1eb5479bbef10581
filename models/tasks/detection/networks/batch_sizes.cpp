#include <cmath>

#include "models/augment/transforms.h"
#include "models/tasks/detection/networks/detector.h"

namespace keel::detection {
namespace {

// Multi-scale training as in YOLOX. A new size is drawn every `interval` steps, from the run's seed
// and the step alone, so all ranks agree on it without communication.
class BatchSyncRandomResize final : public BatchAugment {
 public:
  BatchSyncRandomResize(const Options& options, const Context& context)
      : interval_(options.get_or<std::int64_t>("interval", 10, kCount)),
        divisor_(options.get_or<std::int64_t>("size_divisor", 32, {1, 1024})) {
    if (!context.has_boxes) options.fail("type", "is for detectors");
    if (!options.has("random_size_range")) options.fail_missing("random_size_range");
    const auto divisor = static_cast<double>(divisor_);
    const Range heights = read_range(options, "random_size_range", {}, {divisor, kImageSide.high});
    least_ = std::lrint(heights.low / divisor);
    most_ = std::lrint(heights.high / divisor);
  }

  void apply(Fields& batch, const BatchDraw& draw) const override {
    const Size before = ImagePreprocessor::input_size(batch);
    std::int64_t height = most_;
    if (draw.key != RandomKey::worst_case()) {
      const std::int64_t period = (draw.step - 1) / interval_;
      if (period == 0) return;  // As upstream, the first steps keep the pipeline's size.
      height =
          least_ + Random(draw.run_key.fold("batch size").fold(period)).below(most_ - least_ + 1);
    }
    const std::int64_t width = std::max(height * before.width / before.height, 1L);
    const Size after{height * divisor_, width * divisor_};
    ImagePreprocessor::plan_resize(batch, after);
    ImageMetas::note_resize(batch, before, after);
  }

 private:
  std::int64_t interval_;
  std::int64_t divisor_;
  // The range of the height, in multiples of the divisor.
  std::int64_t least_ = 0;
  std::int64_t most_ = 0;
};

// Pads every training batch to one size, as large-scale jitter does.
class BatchFixedSizePad final : public BatchAugment {
 public:
  BatchFixedSizePad(const Options& options, const Context& context)
      : size_(read_size(options, "size", Order::height_first)),
        pads_masks_(options.get_or("pad_mask", false)) {
    if (!context.has_boxes) options.fail("type", "is for detectors");
    if (options.get_or("img_pad_value", 0.0) != context.pad_value) {
      options.fail("img_pad_value",
                   fmt::format("must be {}, the preprocessor's pad_value", context.pad_value));
    }
    options.supports_only("mask_pad_value", "0");
    options.inapplicable({"pad_seg", "seg_pad_value"});
  }

  void apply(Fields& batch, const BatchDraw& /*draw*/) const override {
    const Size before = ImagePreprocessor::input_size(batch);
    ImagePreprocessor::pad_to(batch, size_);
    if (ImagePreprocessor::input_size(batch) != before)
      ImageMetas::note_padding(batch, pads_masks_);
  }

 private:
  Size size_;
  bool pads_masks_;
};

}  // namespace

void register_batch_sizes(Registry& registry) {
  registry.add<BatchAugment, BatchFixedSizePad>("mmdet.BatchFixedSizePad");
  registry.add<BatchAugment, BatchSyncRandomResize>("mmdet.BatchSyncRandomResize");
}

}  // namespace keel::detection
