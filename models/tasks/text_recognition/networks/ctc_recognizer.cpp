// Recognisers that read one symbol from each frame. They match MMOCR's CRNN and SVTR:
// Shi et al., 2016, "An End-to-End Trainable Neural Network for Image-based Sequence Recognition
// and Its Application to Scene Text Recognition".
// Du et al., 2022, "SVTR: Scene Text Recognition with a Single Visual Model".
#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>

#include "models/ops/loss/ctc.h"
#include "models/tasks/text_recognition/networks/ctc_decoder.h"
#include "models/tasks/text_recognition/networks/label_check.h"
#include "models/tasks/text_recognition/networks/mini_vgg.h"
#include "models/tasks/text_recognition/networks/recognizer.h"
#include "models/tasks/text_recognition/parts.h"
#include "models/text/record.h"
#include "runtime/data/transform.h"

namespace keel::text_recognition {
namespace {

class CtcRecognizer final : public Recognizer {
 public:
  CtcRecognizer(const Options& options, const Context& context)
      : Recognizer(options, context),
        fixed_frames_(encoder() ? encoder()->frame_count() : std::nullopt),
        decoder_(
            adopt("decoder", context.registry.build<CtcDecoder>(options.required_section("decoder"),
                                                                {context.registry, channels()}))) {
    if (fixed_frames_) return;
    if (!dynamic_cast<const MiniVgg*>(backbone()))
      options.fail("backbone", "must be MiniVGG, unless the encoder is SVTREncoder");
    options.supports_only("preprocessor", "null");
  }

  void add_targets(Sample& sample) const override {
    const CtcModuleLoss& rules = decoder_->loss();
    const auto label = rules.encode(text::label_of(text::text_image_of(sample.record)));
    if (!rules.keeps_long_labels() && ctc_frames_needed(label) > frames_for_label(sample)) {
      throw RejectedSample(sample.name + ": the label is too long for the image");
    }
    sample.fields[kLabel] = at::tensor(label);
  }

  Fields raw_outputs(const Fields& batch, const ForwardContext& context) const override {
    return {{"logits", logits(batch, context)}};
  }

  Fields loss(const Fields& batch, const ForwardContext& context) override {
    const at::Tensor scores = logits(batch, context);
    const at::Tensor valid = valid_frames(batch, scores);
    const CtcModuleLoss& rules = decoder_->loss();
    return {
        {"loss_ctc", rules(scores, batch.at(kLabel),
                           rules.reads_padding() ? at::full_like(valid, scores.size(1)) : valid)}};
  }

 private:
  at::Tensor read(const Fields& batch, const at::Tensor& scores) const override {
    return decoder_->reader()(scores, valid_frames(batch, scores));
  }

  const Spelling& spelling() const override { return decoder_->loss(); }

  void check_training_labels(const Dataset& dataset, const DataCheck& check) const override {
    check_ctc_labels(
        dataset, decoder_->loss(),
        [this](const Sample& sample) { return frames_for_label(sample); },
        fixed_frames_ ? "The encoder's max_seq_len is the number of frames, and a doubled letter "
                        "takes three. Raise it."
                      : "An image has a frame for every 4 pixels of its width, and a doubled "
                        "letter takes three. Make the images wider.",
        check);
  }

  // The number of frames that a training sample's label must fit in.
  std::int64_t frames_for_label(const Sample& sample) const {
    const std::int64_t width = sample.fields.at(kImage).size(1);
    const std::int64_t frames = fixed_frames_.value_or(MiniVgg::frames_of(width));
    if (decoder_->loss().reads_padding()) return frames;
    return std::min(frames,
                    std::lround(std::ceil(static_cast<double>(frames) * share_of(sample, width))));
  }

  // The frames that show each sample's image, and not padding.
  static at::Tensor valid_frames(const Fields& batch, const at::Tensor& scores) {
    return within_shares(batch.at(kShares), scores.size(1)).sum(1);
  }

  at::Tensor logits(const Fields& batch, const ForwardContext& context) const {
    return decoder_->forward(features(batch, context), context);
  }

  std::optional<std::int64_t> fixed_frames_;
  std::shared_ptr<CtcDecoder> decoder_;
};

}  // namespace

void register_ctc_recognizers(Registry& registry) {
  registry.add<Backbone, MiniVgg>("mmocr.MiniVGG");
  registry.add<CtcModuleLoss, CtcModuleLoss>("mmocr.CTCModuleLoss");
  for (const bool is_linear : {false, true}) {
    registry.add<CtcDecoder>(
        is_linear ? "mmocr.SVTRDecoder" : "mmocr.CRNNDecoder",
        [is_linear](const Options& options, const CtcDecoder::Context& context) {
          return std::make_unique<CtcDecoder>(options, context, is_linear);
        });
  }
  for (const char* name : {"mmocr.CRNN", "mmocr.SVTR"}) registry.add<Model, CtcRecognizer>(name);
}

}  // namespace keel::text_recognition
