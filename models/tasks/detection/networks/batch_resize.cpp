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
    ImageMetas::scale(batch,
                      {static_cast<double>(after.width) / static_cast<double>(before.width),
                       static_cast<double>(after.height) / static_cast<double>(before.height)});
  }

 private:
  std::int64_t interval_;
  std::int64_t divisor_;
  // The range of the height, in multiples of the divisor.
  std::int64_t least_ = 0;
  std::int64_t most_ = 0;
};

}  // namespace

void register_batch_resize(Registry& registry) {
  registry.add<BatchAugment, BatchSyncRandomResize>("mmdet.BatchSyncRandomResize");
}

}  // namespace keel::detection
