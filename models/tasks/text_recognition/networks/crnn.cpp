// Shi et al., 2016, "An End-to-End Trainable Neural Network for Image-based Sequence Recognition
// and Its Application to Scene Text Recognition". It matches MMOCR's CRNN.
#include <ATen/ATen.h>

#include "models/augment/preprocessor.h"
#include "models/nn/init_config.h"
#include "models/ops/loss/ctc.h"
#include "models/tasks/text_recognition/networks/crnn_decoder.h"
#include "models/tasks/text_recognition/networks/label_check.h"
#include "models/tasks/text_recognition/networks/mini_vgg.h"
#include "models/tasks/text_recognition/parts.h"
#include "models/text/record.h"
#include "runtime/core/unicode.h"
#include "runtime/data/transform.h"

namespace keel::text_recognition {
namespace {

constexpr const char* kLabel = "gt_text";
constexpr const char* kFrames = "valid_frames";

class Crnn final : public Model {
 public:
  Crnn(const Options& options, const Context& context)
      : preprocessor_(read_image_preprocessor(options, context, {"TextRecogDataPreprocessor"})),
        init_(options),
        backbone_(
            adopt("backbone", context.registry.build<Backbone>(options.required_section("backbone"),
                                                               {image_channels(context.data)}))) {
    if (!dynamic_cast<const MiniVgg*>(backbone_.get())) options.fail("backbone", "must be MiniVGG");
    options.supports_only("preprocessor", "null");
    options.supports_only("encoder", "null");
    decoder_ = adopt("decoder", context.registry.build<CrnnDecoder>(
                                    options.required_section("decoder"),
                                    {context.registry, backbone_->out_channels().front()}));
  }

  void initialize(const InitContext& context) override { init_.apply(*this, context); }
  std::unique_ptr<Task> task(const DataInfo& data) const override { return make_task(data); }
  std::int64_t class_count() const override { return decoder_->dictionary().size(); }
  std::vector<std::string> output_names() const override {
    std::vector<std::string> names(class_count());
    for (std::int64_t i = 0; i < class_count(); ++i)
      names[i] = encode_utf8(decoder_->dictionary().token(i));
    return names;
  }

  Json inlined_settings() const override { return decoder_->dictionary().inlined_settings(); }

  void check_data(const Dataset& dataset, const DataCheck& check) const override {
    if (check.decode) {
      const std::vector<std::int64_t> shape = describe_data(dataset).shapes.at(kImage);
      blame(check.key, [&] { backbone_->check_size(shape); });
    }
    if (check.is_training) {
      check_labels(dataset, decoder_->loss(), check);
      return;
    }
    for (std::int64_t index = 0; index < dataset.size(); ++index) {
      text::label_of(text::text_image_of(dataset.record(index)));
    }
  }

  void add_targets(Sample& sample) const override {
    const CtcModuleLoss& rules = decoder_->loss();
    const auto label = rules.encode(text::label_of(text::text_image_of(sample.record)));
    if (!rules.keeps_long_labels() && ctc_frames_needed(label) > frames_for_label(sample, rules)) {
      throw RejectedSample(sample.name + ": the label is too long for the image");
    }
    sample.fields[kLabel] = at::tensor(label);
  }

  Fields collate(std::span<const Sample> samples) const override {
    Fields batch = preprocessor_.collate(samples);
    std::vector<std::int64_t> frames;
    std::vector<at::Tensor> labels;
    const at::IntArrayRef size = batch.at(kImage).sizes().slice(1, 2);
    for (const Sample& sample : samples) {
      blame(sample.name,
            [&] { backbone_->check_size({sample.fields.at(kImage).size(0), size[1]}); });
      frames.push_back(valid_frames(sample, size[1]));
      if (const at::Tensor* label = sample.fields.find(kLabel)) labels.push_back(*label);
    }
    backbone_->check_size(size);
    batch[kFrames] = at::tensor(frames);
    if (!labels.empty()) batch[kLabel] = pad_labels(labels);
    return batch;
  }

  Fields raw_outputs(const Fields& batch, const ForwardContext& context) const override {
    return {{"logits", logits(batch, context)}};
  }

  Fields loss(const Fields& batch, const ForwardContext& context) override {
    const at::Tensor scores = logits(batch, context);
    const at::Tensor& valid = batch.at(kFrames);
    const CtcModuleLoss& rules = decoder_->loss();
    return {
        {"loss_ctc", rules(scores, batch.at(kLabel),
                           rules.reads_padding() ? at::full_like(valid, scores.size(1)) : valid)}};
  }

  Predictions predict(const Fields& batch, const ForwardContext& context) override {
    return {{{kFoundText, decoder_->reader()(logits(batch, context), batch.at(kFrames))}}};
  }

 private:
  at::Tensor logits(const Fields& batch, const ForwardContext& context) const {
    const at::Tensor images = preprocessor_.forward(batch, context.compute);
    return decoder_->forward(backbone_->forward(images, context).front(), context);
  }

  ImagePreprocessor preprocessor_;
  InitConfig init_;
  std::shared_ptr<Backbone> backbone_;
  std::shared_ptr<CrnnDecoder> decoder_;
};

}  // namespace

void register_crnn(Registry& registry) {
  registry.add<Backbone, MiniVgg>("mmocr.MiniVGG");
  registry.add<CtcModuleLoss, CtcModuleLoss>("mmocr.CTCModuleLoss");
  registry.add<CrnnDecoder, CrnnDecoder>("mmocr.CRNNDecoder");
  registry.add<Model, Crnn>("mmocr.CRNN");
}

}  // namespace keel::text_recognition
