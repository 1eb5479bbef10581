#include <ATen/ATen.h>

#include "models/clips/clip_task.h"
#include "models/ops/loss/ctc.h"
#include "models/tasks/sign/data/corpus.h"
#include "models/tasks/sign/parts.h"

namespace keel::sign {
namespace {

constexpr std::int64_t kPredictionBeam = 5;

class ReadingSigns final : public clips::ClipTask {
 public:
  ReadingSigns(const DataInfo& data, bool needs_keypoints)
      : ClipTask(data), needs_keypoints_(needs_keypoints) {}

  std::vector<Options> prepare(const Options& dataset, std::vector<Options> steps) override {
    chosen_ = read_keypoint_choice(dataset);
    return steps;
  }

  Sample open(const fs::path& input) const override {
    Sample sample = ClipTask::open(input);
    if (!needs_keypoints_) return sample;
    fs::path file = fs::canonical(input);
    file = fs::is_directory(file) ? file.concat(".pkl") : file.replace_extension(".pkl");
    if (!fs::exists(file)) {
      throw InputError(
          "the model needs keypoints, and there is no {}\nPickle them there, as an "
          "array of [frames, points, 2 or 3].",
          file.string());
    }
    sample.fields[clips::kKeypoints] = read_own_keypoints(file);
    return with_keypoints(std::move(sample));
  }

  Sample adopt(Fields input) const override {
    Sample sample = ClipTask::adopt(std::move(input));
    return needs_keypoints_ ? with_keypoints(std::move(sample)) : sample;
  }

  Json describe(const Fields& prediction, const Showing& /*showing*/) const override {
    return {{"glosses", glosses_in(prediction)}};
  }

  std::string draw(const Sample& sample, const Fields& prediction,
                   const Showing& showing) const override {
    Picture picture = clips::draw_clip(sample, {}, showing.longest_side);
    picture.subtitle(fmt::to_string(fmt::join(glosses_in(prediction), " ")));
    return picture.to_png();
  }

 private:
  Sample with_keypoints(Sample sample) const {
    at::Tensor* points = sample.fields.find(clips::kKeypoints);
    if (!points) throw InputError("the model needs '{}' too", clips::kKeypoints);
    *points = choose_keypoints(points->cpu(), chosen_);
    const std::int64_t frames = clips::source_of(sample).count();
    const std::int64_t count = data().shapes.at(clips::kKeypoints).at(1);
    if (points->size(0) < frames || points->size(1) != count) {
      throw InputError("has {} keypoints in {} frames, and needs {} in {}", points->size(1),
                       points->size(0), count, frames);
    }
    return sample;
  }

  std::vector<std::string> glosses_in(const Fields& prediction) const {
    const at::Tensor steps =
        prediction.at(kEnsemble).narrow(0, 0, prediction.at(kSteps).item<std::int64_t>());
    std::vector<std::string> glosses;
    for (const std::int64_t gloss : ctc_beam_search(steps, kBlank, kPredictionBeam)) {
      glosses.push_back(class_name(gloss));
    }
    return glosses;
  }

  bool needs_keypoints_;
  std::vector<std::int64_t> chosen_;
};

}  // namespace

std::unique_ptr<Task> make_task(const DataInfo& data, bool needs_keypoints) {
  return std::make_unique<ReadingSigns>(data, needs_keypoints);
}

}  // namespace keel::sign
