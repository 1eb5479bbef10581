// Chen et al., 2022, "Two-Stream Network for Sign Language Recognition and Translation". These are
// the losses and predictions of SLRT's RecognitionNetwork.

#include <cmath>

#include <ATen/ATen.h>

#include "models/ops/loss/ctc.h"
#include "models/tasks/sign/networks/inputs.h"
#include "models/tasks/sign/networks/network.h"
#include "models/tasks/sign/parts.h"

namespace keel::sign {
namespace {

using Readings = Named<std::vector<Reading>>;

// The log of the mean of the main heads' probabilities.
at::Tensor ensemble_of(const Readings& readings) {
  std::vector<at::Tensor> each;
  for (const auto& [name, heads] : readings) {
    each.push_back(heads.back().logits.detach().log_softmax(2));
  }
  return at::stack(each).logsumexp(0) - std::log(each.size());
}

class TwoStream final : public Model {
 public:
  TwoStream(const Options& options, const Context& context)
      : glosses_(context.data.classes.count),
        network_(add<Network>("recognition_network", options, context.data)) {
    if (!network_->sees_pixels() || !network_->sees_keypoints()) return;
    const Options pyramid = options.section("pyramid");
    pyramid_weights_ = {{"rgb", pyramid.get_or("head_weight_rgb", 0.2, kNonNegative)},
                        {"keypoint", pyramid.get_or("head_weight_keypoint", 0.5, kNonNegative)}};
    distillation_ = options.section("cross_distillation").get_or("loss_weight", 1.0, kNonNegative);
  }

  std::unique_ptr<Task> task(const DataInfo& data) const override {
    return make_task(data, network_->sees_keypoints());
  }
  std::int64_t class_count() const override { return glosses_; }

  void check_data(const Dataset& dataset, const DataCheck& check) const override {
    clips::clip_of(dataset.record(0));
    if (check.is_training || !check.decode) return;
    const DataInfo data = describe_data(dataset);
    if ((network_->sees_keypoints() && !data.shapes.contains(clips::kKeypoints)) ||
        (network_->sees_pixels() && data.shapes.at(clips::kFrames).back() == 0)) {
      throw InputError(
          "{}: lacks one of the model's input_streams\nGive its dataset the data_prefix.img "
          "and keypoint_file that training has.",
          check.key);
    }
  }

  std::string halve(Sample& sample) const override {
    const std::int64_t kept =
        sample.fields.at(clips::kFrames).size(0) / 2 / kFramesPerStep * kFramesPerStep;
    if (kept == 0) return {};
    for (const char* name : {clips::kFrames, clips::kKeypoints}) {
      if (at::Tensor* field = sample.fields.find(name)) *field = field->narrow(0, 0, kept);
    }
    return fmt::format("max_frames: {}, in the training pipeline's StretchFrames", kept);
  }

  Fields collate(std::span<const Sample> samples) const override {
    return collate_videos(samples, network_->sees_pixels());
  }

  Fields raw_outputs(const Fields& batch, const ForwardContext& context) const override {
    Fields logits;
    for (const auto& [name, heads] : network_->forward(batch, context))
      logits[name] = heads.back().logits;
    return logits;
  }

  Fields loss(const Fields& batch, const ForwardContext& context) override {
    const Readings readings = network_->forward(batch, context);
    const auto ctc = [&](const Reading& head) {
      return ctc_loss(head.logits, batch.at(kGlosses), head.steps, kBlank).mean();
    };
    Fields terms;
    for (const auto& [name, heads] : readings) {
      at::Tensor& term = terms["loss_" + name] = ctc(heads.back());
      for (std::size_t i = 0; i + 1 < heads.size(); ++i) {
        term = term + pyramid_weights_.at(name) * ctc(heads[i]);
      }
    }
    if (distillation_ == 0) return terms;
    const at::Tensor teacher = ensemble_of(readings);
    for (const auto& [name, heads] : readings) {
      const at::Tensor divergence = teacher.exp() * (teacher - heads.back().logits.log_softmax(2));
      terms["loss_taught_" + name] = distillation_ * divergence.sum({1, 2});
    }
    return terms;
  }

  Predictions predict(const Fields& batch, const ForwardContext& context) override {
    const Readings readings = network_->forward(batch, context);
    Fields fields{{kSteps, readings.begin()->second.back().steps},
                  {kEnsemble, ensemble_of(readings)}};
    for (const auto& [name, heads] : readings) fields[name] = heads.back().logits.log_softmax(2);
    return {fields};
  }

 private:
  std::int64_t glosses_;
  std::shared_ptr<Network> network_;
  Scalars pyramid_weights_;
  double distillation_ = 0;
};

}  // namespace

void register_network(Registry& registry) { registry.add<Model, TwoStream>("TwoStreamSLR"); }

}  // namespace keel::sign
