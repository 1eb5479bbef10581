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

  void count(const Batch& batch, const Fields& predictions, Confusions& confusions) const override {
    for (std::int64_t i = 0; i < batch.size(); ++i) {
      ++confusions[{clips::clip_of(batch.records[i]).labels.at(0),
                    predictions.at(kScores)[i].argmax().item<std::int64_t>()}];
    }
  }
};

}  // namespace

std::unique_ptr<Task> make_task(const DataInfo& data) {
  return std::make_unique<RecognizingActions>(data);
}

}  // namespace keel::video
