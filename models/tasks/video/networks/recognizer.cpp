#include <ATen/ATen.h>

#include "models/backbones/resnet.h"
#include "models/clips/clip.h"
#include "models/clips/clip_preprocessor.h"
#include "models/nn/head_options.h"
#include "models/tasks/video/networks/action_head.h"
#include "models/tasks/video/networks/clip_backbone.h"
#include "models/tasks/video/parts.h"
#include "runtime/optim/parameter_groups.h"

namespace keel::video {
namespace {

constexpr const char* kAction = "gt_label";
constexpr std::int64_t kColours = 3;

ImagePreprocessor read_action_preprocessor(const Options& options) {
  options.one_of("type", {"ActionDataPreprocessor"});
  options.one_of("format_shape", {"NCTHW", "NCHW"});  // The model orders the dimensions.
  options.supports_only("blending", "null");
  options.inapplicable({"to_float32"});
  PreprocessorSettings settings = PreprocessorSettings::read_statistics(options, kColours);
  settings.swap_red_and_blue = options.get_or("to_rgb", false);
  return {settings, kColours};
}

// Recognizer3D, whose backbone takes clips, and Recognizer2D, whose backbone takes their frames:
// Wang et al., 2016, "Temporal Segment Networks: Towards Good Practices for Deep Action
// Recognition".
class VideoRecognizer final : public Model {
 public:
  VideoRecognizer(const Options& options, const Context& context, bool sees_frames)
      : preprocessor_(
            read_action_preprocessor(preprocessor_section(options, context.data_preprocessor))),
        most_views_(options.section("test_cfg").find<std::int64_t>("max_testing_views", kCount)),
        backbone_(adopt("backbone", context.registry.build<Backbone>(
                                        options.required_section("backbone"), {kColours}))),
        head_(adopt("cls_head", context.registry.build<ActionHead>(
                                    options.required_section("cls_head"),
                                    {context.registry,
                                     sees_frames ? backbone_->out_channels().back()
                                                 : c10::sum_integers(backbone_->out_channels()),
                                     context.data.classes}))) {
    options.supports_only("neck", "null");
    options.supports_only("train_cfg", "null");
    if (sees_frames == (dynamic_cast<const ClipBackbone*>(backbone_.get()) != nullptr)) {
      options.fail("backbone", sees_frames
                                   ? "must be one for images, such as ResNet"
                                   : "must be one for clips: ResNet3dCSN or ResNet3dSlowFast");
    }
    if (sees_frames != head_->takes_frames()) {
      options.fail("cls_head",
                   sees_frames ? "must be TSNHead or TSMHead" : "must be I3DHead or SlowFastHead");
    }
    const auto* resnet = dynamic_cast<const ResNet*>(backbone_.get());
    if (resnet && resnet->clip_length() > 1 && resnet->clip_length() != head_->view_length())
      options.fail("cls_head", "must be a TSMHead with the backbone's num_segments");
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
      videos.push_back(sample.fields.at(clips::kFrames).unflatten(0, {-1, view_length(sample)}));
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
  std::int64_t view_length(const Sample& sample) const {
    if (!head_->takes_frames()) return sample.fields.at(clips::kFrameNumbers).size(1);
    const std::int64_t frames = sample.fields.at(clips::kFrames).size(0);
    const std::int64_t length = head_->view_length().value_or(frames);
    if (frames % length == 0) return length;
    throw InputError("{}: has {} frames, which is no multiple of num_segments, {}", sample.name,
                     frames, length);
  }

  at::Tensor logits(const at::Tensor& views, const ForwardContext& context) const {
    if (head_->takes_frames()) {
      const at::Tensor frames =
          preprocessor_.forward({{kImage, views.flatten(0, 1)}}, context.compute);
      const at::Tensor means =
          backbone_->forward(frames, context).back().unsqueeze(2).flatten(2).mean(2);
      return head_->forward(means.unflatten(0, {views.size(0), -1}), context);
    }
    Features means =
        backbone_->forward(clips::normalize_clips(preprocessor_, views, context.compute), context);
    for (at::Tensor& maps : means) maps = maps.mean({2, 3, 4});
    return head_->forward(at::cat(means, 1).unsqueeze(1), context);
  }

  ImagePreprocessor preprocessor_;
  std::optional<std::int64_t> most_views_;
  std::shared_ptr<Backbone> backbone_;
  std::shared_ptr<ActionHead> head_;
};

// TSM's rates: no weight decay but for weights, twice the learning rate for biases, and five times
// both rates for the classifier under `fc_lr5`.
class TsmRules final : public ParameterRules {
 public:
  explicit TsmRules(const Options& wrapper)
      : favours_classifier_(wrapper.section("paramwise_cfg").get<bool>("fc_lr5")) {}

  ParameterGroup group_for(const Parameter& parameter) const override {
    if (parameter.in_norm) return {1, 0};
    const double factor =
        favours_classifier_ && parameter.name.starts_with("cls_head.fc_cls.") ? 5 : 1;
    return parameter.name.ends_with(".bias") ? ParameterGroup{2 * factor, 0}
                                             : ParameterGroup{factor, 1};
  }

 private:
  bool favours_classifier_;
};

}  // namespace

void register_recognizer(Registry& registry) {
  registry.add<ActionLoss, ActionLoss>("mmaction.CrossEntropyLoss");
  using Kind = ActionHead::Kind;
  for (const auto& [name, kind] : Named<Kind>{{"mmaction.I3DHead", Kind::i3d},
                                              {"mmaction.SlowFastHead", Kind::slowfast},
                                              {"mmaction.TSNHead", Kind::tsn},
                                              {"mmaction.TSMHead", Kind::tsm}}) {
    registry.add<ActionHead>(
        name, [own = kind](const Options& options, const ActionHead::Context& context) {
          return std::make_unique<ActionHead>(options, context, own);
        });
  }
  for (const bool sees_frames : {true, false}) {
    registry.add<Model>(sees_frames ? "mmaction.Recognizer2D" : "mmaction.Recognizer3D",
                        [sees_frames](const Options& options, const Model::Context& context) {
                          return std::make_unique<VideoRecognizer>(options, context, sees_frames);
                        });
  }
  registry.add<ParameterRules, TsmRules>("mmaction.TSMOptimWrapperConstructor");
}

}  // namespace keel::video
