// A recogniser whose decoder attends to the image's features. It matches MMOCR's SATRN.
#include <ATen/ATen.h>

#include "models/nn/branches.h"
#include "models/tasks/text_recognition/networks/attention_decoder.h"
#include "models/tasks/text_recognition/networks/label_check.h"
#include "models/tasks/text_recognition/networks/recognizer.h"
#include "models/tasks/text_recognition/parts.h"
#include "models/text/record.h"

namespace keel::text_recognition {
namespace {

class AttentionRecognizer final : public Recognizer {
 public:
  AttentionRecognizer(const Options& options, const Context& context)
      : Recognizer(options, context),
        decoder_(adopt("decoder",
                       context.registry.build<AttentionDecoder>(options.required_section("decoder"),
                                                                {context.registry, channels()}))) {}

  void add_targets(Sample& sample) const override {
    sample.fields[kLabel] =
        at::tensor(spelling().encode(text::label_of(text::text_image_of(sample.record))));
  }

  Fields raw_outputs(const Fields& batch, const ForwardContext& context) const override {
    return {{"logits", decoder_->write(source(batch, context), context)}};
  }

  Fields loss(const Fields& batch, const ForwardContext& context) override {
    const at::Tensor symbols = decoder_->frame(batch.at(kLabel));
    return {{"loss_ce", decoder_->loss()(
                            decoder_->forward(source(batch, context), symbols, context), symbols)}};
  }

 private:
  at::Tensor read(const Fields& /*batch*/, const at::Tensor& logits) const override {
    return decoder_->read(logits);
  }

  const Spelling& spelling() const override { return decoder_->loss(); }

  void check_training_labels(const Dataset& dataset, const DataCheck& check) const override {
    check_label_lengths(dataset, spelling(), decoder_->length() - 2, check);
  }

  // As in upstream, the share that counts is one of the whole sequence, and not of each row.
  AttentionDecoder::Source source(const Fields& batch, const ForwardContext& context) const {
    const at::Tensor tokens = as_tokens(features(batch, context));
    return {tokens, within_shares(batch.at(kShares), tokens.size(1))};
  }

  std::shared_ptr<AttentionDecoder> decoder_;
};

}  // namespace

void register_attention_recognizer(Registry& registry) {
  registry.add<SymbolLoss, SymbolLoss>("mmocr.CEModuleLoss");
  registry.add<AttentionDecoder, AttentionDecoder>("mmocr.NRTRDecoder");
  registry.add<Model, AttentionRecognizer>("mmocr.SATRN");
}

}  // namespace keel::text_recognition
