// MMAction2 0.x. Its decoders give RGB, as today's do.
#include "runtime/config/translation/toolbox.h"

namespace keel::translation {
namespace {

constexpr const char* kTopK = "top_k_accuracy";
constexpr const char* kMeanClass = "mean_class_accuracy";

std::vector<std::string> metric_names(const Draft& evaluation) {
  return Options(evaluation.node()).one_or_many<std::string>("metrics", {kTopK});
}

// A bare `topk` is the older spelling, and wins.
Draft accuracy_options(Draft evaluation) {
  return evaluation.drop({"metrics"}).rename("topk", "metric_options.top_k_accuracy.topk");
}

// The first score that an evaluation gives, by its old name.
std::string first_score(const Draft& evaluation) {
  const std::vector<std::string> names = metric_names(evaluation);
  return !names.empty() && names.front() == kMeanClass ? kMeanClass : "auto";
}

// Today the head averages a video's views. A null meant that each video has only one.
void move_averaging(Draft& model) {
  Draft settings = model.take("test_cfg");
  const bool is_given = settings.node().child("average_clips") != nullptr;
  if (is_given) settings.set_default("average_clips", "score");
  const Node averaging = settings.take("average_clips");
  model.edit("cls_head", [&](Draft& head) { head.set("average_clips", averaging); });
  if (!settings.drop_if("feature_extraction", "false").empty()) model.set("test_cfg", settings);
}

class Mmaction final : public Toolbox {
 public:
  explicit Mmaction(const Draft& config)
      : mixes_sources_(config.get_or("omnisource", false)),
        first_score_(first_score(Draft(config).take("evaluation"))) {}

  std::string_view scope() const override { return "mmaction"; }

  bool may_follow_normalize(std::string_view type) const override {
    return is_one_of(type, {"FormatShape", "Flip", "Resize", "CenterCrop", "RandomCrop",
                            "RandomResizedCrop", "ThreeCrop"});
  }

  void translate_step(Draft step, PipelineDraft& pipeline) override {
    if (step.type() == "SampleFrames") {
      step.drop({"start_index"});  // Only the dataset's counts.
      if (step.get_or("test_mode", false)) step.set("test_placement", Json("centered"));
    }
    pipeline.steps.push_back(std::move(step));
  }

  void translate_wrapper(Draft& wrapper) override { wrapper.drop({"test_mode"}); }

  void translate_dataset(Draft& dataset, PipelineDraft& pipeline) override {
    dataset.rename("data_prefix",
                   dataset.type() == "VideoDataset" ? "data_prefix.video" : "data_prefix.img");
    if (dataset.take_or("sample_by_class", false)) dataset.lack("with sample_by_class");
    dataset.drop({"power", "dynamic_length"});
    // The preprocessor's `to_rgb` swaps red and blue, whichever of them comes first.
    if (pipeline.normalize) {
      pipeline.normalize->set_default("to_bgr", false)
          .rename("to_bgr", "to_rgb")
          .drop({"adjust_magnitude"});
    }
  }

  void translate_loader(Draft& loader, Phase phase, const Node& shared_batch_size) override {
    if (!loader.has("batch_size")) loader.set("batch_size", shared_batch_size);
    loader.set_default("batch_size", 1).set_default("num_workers", 1);
    if (mixes_sources_ && phase == Phase::train)
      loader.edit("sampler", [](Draft& sampler) { sampler.lack("for omnisource"); });
  }

  void translate_model(Draft& model, const PipelineDraft& train,
                       const PipelineDraft& /*test*/) override {
    Draft preprocessor =
        normalizing_preprocessor("ActionDataPreprocessor", train, "to_rgb", model.origin());
    Draft training = model.take("train_cfg");
    model.set("data_preprocessor", preprocessor.set("blending", training.take("blending")));
    if (!training.empty()) model.set("train_cfg", training);
    move_averaging(model);
    model.edit("cls_head", [](Draft& head) {
      // Unlike its successor, it smooths only the labels of multi-label videos.
      if (!head.get_or("multi_class", false)) head.drop({"label_smooth_eps"});
    });
  }

  std::vector<Draft> translate_evaluation(Draft evaluation, const Draft& /*dataset*/) override {
    std::vector<Draft> metrics;
    std::vector<std::string> accuracies;
    for (const std::string& name : metric_names(evaluation)) {
      if (is_one_of(name, {kTopK, kMeanClass})) {
        accuracies.push_back(name);
      } else {
        metrics.emplace_back(name, evaluation.origin());
      }
    }
    if (!accuracies.empty()) {
      metrics.emplace_back("AccMetric", evaluation.origin())
          .set("metric_list", Json(accuracies))
          .update(accuracy_options(evaluation));
    }
    return metrics;
  }

  std::string score_name(const std::string& name) const override {
    constexpr std::string_view kEnding = "_acc";
    const std::string& meant = name == "auto" ? first_score_ : name;
    if (meant == kMeanClass) return "acc/mean1";
    return meant.ends_with(kEnding) ? "acc/" + meant.substr(0, meant.size() - kEnding.size())
                                    : meant;
  }

  bool saves_best_by_default() const override { return true; }

 private:
  bool mixes_sources_;
  std::string first_score_;
};

}  // namespace

std::unique_ptr<Toolbox> open_mmaction(const Draft& config) {
  const bool is_its =
      config.has("data.videos_per_gpu") ||
      names_any_type(config.node(), {"Recognizer2D", "Recognizer3D", "AudioRecognizer",
                                     "SkeletonGCN", "AVARoIHead", "BMN", "PEM", "SSN", "TEM"});
  return is_its ? std::make_unique<Mmaction>(config) : nullptr;
}

}  // namespace keel::translation
