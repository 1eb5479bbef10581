#include <ATen/ATen.h>

#include "models/data/image_task.h"
#include "models/tasks/segmentation/fields.h"
#include "models/tasks/segmentation/parts.h"

namespace keel::segmentation {
namespace {

at::Tensor predicted_labels(const Fields& prediction) {
  const auto sides = prediction.at(kPredictedSizes).accessor<std::int64_t, 1>();
  return crop(prediction.at(kPredicted), {0, 0, {sides[0], sides[1]}}).contiguous();
}

class Segmenting final : public ImageTask {
 public:
  Segmenting(const DataInfo& data, std::int64_t class_count, std::int64_t ignored)
      : ImageTask(data), class_count_(class_count), ignored_(ignored) {}

  Json describe(const Fields& prediction, const Showing& /*showing*/) const override {
    const at::Tensor labels = predicted_labels(prediction);
    const at::Tensor counts = labels.flatten().bincount();
    Json classes = Json::array();
    for (std::int64_t label = 0; label < counts.size(0); ++label) {
      const auto pixels = counts[label].item<std::int64_t>();
      if (pixels == 0) continue;
      classes.push_back({{"label", label}, {"class", class_name(label)}, {"pixels", pixels}});
    }
    return {{"height", labels.size(0)}, {"width", labels.size(1)}, {"classes", classes}};
  }

  std::string draw(const Sample& sample, const Fields& prediction,
                   const Showing& showing) const override {
    Picture picture = canvas(sample, showing);
    picture.tint(predicted_labels(prediction), kVoid);
    return picture.to_png();
  }

  std::string encode_labels(const Fields& prediction) const override {
    return png_file_of(predicted_labels(prediction).unsqueeze(2));
  }

  void count(const Batch& batch, const Fields& predictions, Confusions& confusions) const override {
    const at::Tensor* sizes = batch.fields.find(kMaskSizes);
    if (!sizes || !sizes->equal(predictions.at(kPredictedSizes))) return;
    const auto sides = sizes->accessor<std::int64_t, 2>();
    const auto annotated = batch.fields.at(kMask).accessor<std::uint8_t, 3>();
    const auto predicted = predictions.at(kPredicted).accessor<std::uint8_t, 3>();
    std::vector<std::int64_t> counts(class_count_ * class_count_);
    for (std::int64_t i = 0; i < batch.size(); ++i) {
      for (std::int64_t y = 0; y < sides[i][0]; ++y) {
        for (std::int64_t x = 0; x < sides[i][1]; ++x) {
          const std::int64_t label = annotated[i][y][x];
          if (label >= class_count_ || label == ignored_) continue;
          ++counts[label * class_count_ + predicted[i][y][x]];
        }
      }
    }
    for (std::int64_t at = 0; at < std::ssize(counts); ++at) {
      if (counts[at] > 0) confusions[{at / class_count_, at % class_count_}] += counts[at];
    }
  }

 private:
  std::int64_t class_count_;
  std::int64_t ignored_;
};

}  // namespace

std::unique_ptr<Task> make_task(const DataInfo& data, std::int64_t class_count,
                                std::int64_t ignored) {
  return std::make_unique<Segmenting>(data, class_count, ignored);
}

}  // namespace keel::segmentation
