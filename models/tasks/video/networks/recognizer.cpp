#include <ATen/ATen.h>

#include "models/backbones/backbone.h"
#include "models/clips/clip.h"
#include "models/clips/clip_preprocessor.h"
#include "models/nn/head_options.h"
#include "models/tasks/video/networks/i3d_head.h"
#include "models/tasks/video/parts.h"

namespace keel::video {
namespace {

constexpr const char* kAction = "gt_label";
constexpr std::int64_t kColours = 3;

ImagePreprocessor read_action_preprocessor(const Options& options) {
  options.one_of("type", {"ActionDataPreprocessor"});
  options.supports_only("format_shape", "NCTHW");
  options.supports_only("blending", "null");
  options.inapplicable({"to_float32"});
  PreprocessorSettings settings = PreprocessorSettings::read_statistics(options, kColours);
  settings.swap_red_and_blue = options.get_or("to_rgb", false);
  return {settings, kColours};
}

class Recognizer3d final : public Model {
 public:
  Recognizer3d(const Options& options, const Context& context)
      : preprocessor_(
            read_action_preprocessor(preprocessor_section(options, context.data_preprocessor))),
        most_views_(options.section("test_cfg").find<std::int64_t>("max_testing_views", kCount)),
        backbone_(adopt("backbone", context.registry.build<Backbone>(
                                        options.required_section("backbone"), {kColours}))),
        head_(adopt("cls_head", context.registry.build<I3dHead>(
                                    options.required_section("cls_head"),
                                    {context.registry, backbone_->out_channels().back(),
                                     context.data.classes}))) {
    options.supports_only("neck", "null");
    options.supports_only("train_cfg", "null");
    if (unscoped(options.section("backbone").get<std::string>("type")) != "ResNet3dCSN") {
      options.fail("backbone", "must be one for clips: ResNet3dCSN");
    }
  }

  std::unique_ptr<Task> task(const DataInfo& data) const override { return make_task(data); }
  std::int64_t class_count() const override { return head_->class_count(); }

  void check_data(const Dataset& dataset, const DataCheck& check) const override {
    clips::clip_of(dataset.record(0));
    require_several_classes(dataset, check);
  }

  // The batch's frames are [N, views, T, H, W, 3].
  Fields collate(std::span<const Sample> samples) const override {
    std::vector<at::Tensor> videos;
    std::vector<std::int64_t> labels;
    for (const Sample& sample : samples) {
      const std::int64_t length = sample.fields.at(clips::kFrameNumbers).size(1);
      videos.push_back(sample.fields.at(clips::kFrames).unflatten(0, {-1, length}));
      labels.push_back(clips::clip_of(sample.record).labels.at(0));
      if (videos.back().sizes() == videos.front().sizes()) continue;
      throw InputError(
          "{}: has clips of {}, and {} in its batch has {}\nEnd the pipeline with a crop, "
          "or a Resize without keep_ratio.",
          sample.name, videos.back().sizes(), samples.front().name, videos.front().sizes());
    }
    return {{clips::kFrames, at::stack(videos)}, {kAction, at::tensor(labels)}};
  }

  // The logits are [N, views, classes].
  Fields raw_outputs(const Fields& batch, const ForwardContext& context) const override {
    const at::Tensor& videos = batch.at(clips::kFrames);
    const at::Tensor views = videos.flatten(0, 1);
    std::vector<at::Tensor> parts = views.split(most_views_.value_or(views.size(0)));
    for (at::Tensor& part : parts) part = logits(part, context);
    return {{"logits", at::cat(parts).unflatten(0, {videos.size(0), -1})}};
  }

  Fields loss(const Fields& batch, const ForwardContext& context) override {
    const at::Tensor& videos = batch.at(clips::kFrames);
    const at::Tensor labels = batch.at(kAction).unsqueeze(1).expand({-1, videos.size(1)}).flatten();
    return head_->loss(logits(videos.flatten(0, 1), context), labels);
  }

  Predictions predict(const Fields& batch, const ForwardContext& context) override {
    return {{{kScores, head_->combine_views(raw_outputs(batch, context).at("logits"))}}};
  }

 private:
  at::Tensor logits(const at::Tensor& views, const ForwardContext& context) const {
    const at::Tensor input = clips::normalize_clips(preprocessor_, views, context.compute);
    return head_->forward(backbone_->forward(input, context).back(), context);
  }

  ImagePreprocessor preprocessor_;
  std::optional<std::int64_t> most_views_;
  std::shared_ptr<Backbone> backbone_;
  std::shared_ptr<I3dHead> head_;
};

}  // namespace

void register_recognizer(Registry& registry) {
  registry.add<ActionLoss, ActionLoss>("mmaction.CrossEntropyLoss");
  registry.add<I3dHead, I3dHead>("mmaction.I3DHead");
  registry.add<Model, Recognizer3d>("mmaction.Recognizer3D");
}

}  // namespace keel::video
