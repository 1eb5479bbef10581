#include <ATen/ATen.h>

#include "models/clips/clip.h"
#include "models/clips/clip_task.h"
#include "models/data/image_task.h"
#include "models/tasks/video/parts.h"

namespace keel::video {
namespace {

class RecognizingActions final : public clips::ClipTask {
 public:
  using ClipTask::ClipTask;

  Json describe(const Fields& prediction, const Showing& /*showing*/) const override {
    return describe_ranking(*this, prediction.at(kScores));
  }

  std::string draw(const Sample& sample, const Fields& prediction,
                   const Showing& showing) const override {
    const auto [score, label] = prediction.at(kScores).max(0);
    Picture picture = clips::draw_clip(sample, data().classes.names, showing.longest_side);
    picture.caption_with_score({0, 0}, label.item<std::int64_t>(), score.item<double>());
    return picture.to_png();
  }

  std::string draw_labels(const Sample& sample, const Showing& showing) const override {
    Picture picture = clips::draw_clip(sample, data().classes.names, showing.longest_side);
    picture.caption({0, 0}, clips::clip_of(sample.record).labels.at(0));
    return picture.to_png();
  }

  std::optional<double> review(const Batch& batch, std::int64_t row, const Fields& prediction,
                               Review& totals) const override {
    return review_ranking(prediction.at(kScores), clips::clip_of(batch.records[row]).labels.at(0),
                          totals);
  }
};

}  // namespace

std::unique_ptr<Task> make_task(const DataInfo& data) {
  return std::make_unique<RecognizingActions>(data);
}

}  // namespace keel::video
