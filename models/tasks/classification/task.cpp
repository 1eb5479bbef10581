#include <ATen/ATen.h>

#include "models/data/image_task.h"
#include "models/tasks/classification/parts.h"

namespace keel::classification {
namespace {

class Classifying final : public ImageTask {
 public:
  using ImageTask::ImageTask;

  std::vector<Options> prepare(const Options& dataset, std::vector<Options> steps) override {
    is_rgb_ = unscoped(dataset.get_or<std::string>("type", "")).starts_with("CIFAR");
    steps = ImageTask::prepare(dataset, std::move(steps));
    auto others = steps;
    fits_inputs_ = !reads_files() && remove_steps(others, {"Resize", "ResizeEdge"}).empty();
    return steps;
  }

  // RandomCrop sets the size of a classifier's input, so prediction keeps it, as a centre crop.
  std::vector<std::string_view> augmentations() const override {
    std::vector<std::string_view> types = ImageTask::augmentations();
    std::erase(types, "RandomCrop");
    return types;
  }

  // Datasets such as CIFAR have images of one size, so their pipelines resize nothing and the input
  // is resized here.
  Sample adopt(Fields input) const override {
    Sample sample = ImageTask::adopt(std::move(input));
    sample.fields[kLabel] = at::scalar_tensor(0, at::kLong);  // For the loss, which is not used.
    at::Tensor& image = sample.fields[kImage];
    const std::vector<std::int64_t>& shape = data().shapes.at(kImage);
    if (fits_inputs_) image = resize(image, {shape[0], shape[1]}, {.like_pillow = true});
    if (is_rgb_) image = image.flip(2);
    return sample;
  }

  Json describe(const Fields& prediction, const Showing& showing) const override {
    Json summary = describe_ranking(*this, prediction.at(kScores));
    if (!showing.thresholds.empty())
      summary["accepted"] = summary["score"] >= showing.least_score(summary["label"]);
    return summary;
  }

  Picture paint(const Sample& sample, const Fields& prediction,
                const Showing& showing) const override {
    const auto [score, label] = prediction.at(kScores).max(0);
    Picture picture = canvas(sample, showing);
    picture.caption_with_score({0, 0}, label.item<std::int64_t>(), score.item<double>());
    return picture;
  }

  std::string draw_labels(const Sample& sample, const Showing& showing) const override {
    Picture picture = canvas(sample, showing);
    picture.caption({0, 0}, sample.fields.at(kLabel).item<std::int64_t>());
    return picture.to_png();
  }

  std::optional<double> review(const Batch& batch, std::int64_t row, const Fields& prediction,
                               Review& totals) const override {
    return review_ranking(prediction.at(kScores), batch.fields.at(kLabel)[row].item<std::int64_t>(),
                          totals);
  }

  bool takes_thresholds() const override { return true; }

  ImageIntake intake() const override {
    ImageIntake own{is_rgb_};
    const std::vector<std::int64_t>& shape = data().shapes.at(kImage);
    if (fits_inputs_)
      own.steps.push_back(
          {{"type", "Resize"}, {"scale", {shape[1], shape[0]}}, {"backend", "pillow"}});
    return own;
  }

 private:
  bool is_rgb_ = false;
  bool fits_inputs_ = false;
};

}  // namespace

std::unique_ptr<Task> make_task(const DataInfo& data) {
  return std::make_unique<Classifying>(data);
}

}  // namespace keel::classification
