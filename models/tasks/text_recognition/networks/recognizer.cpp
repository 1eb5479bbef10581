#include "models/tasks/text_recognition/networks/recognizer.h"

#include <ATen/ATen.h>

#include "models/ops/loss/ctc.h"
#include "models/tasks/text_recognition/parts.h"
#include "models/text/record.h"
#include "runtime/core/unicode.h"

namespace keel::text_recognition {

Recognizer::Recognizer(const Options& options, const Context& context)
    : preprocessor_(read_image_preprocessor(options, context, {"TextRecogDataPreprocessor"})),
      init_(options),
      channels_(image_channels(context.data)) {
  const Registry& registry = context.registry;
  if (options.has("preprocessor"))
    rectifier_ = adopt("preprocessor",
                       registry.build<Rectifier>(options.section("preprocessor"), channels_));
  if (options.has("backbone")) {
    backbone_ =
        adopt("backbone", registry.build<Backbone>(options.section("backbone"), {channels_}));
    channels_ = backbone_->out_channels().back();
  }
  if (options.has("encoder")) {
    encoder_ = adopt("encoder", registry.build<Encoder>(options.section("encoder"), channels_));
    channels_ = encoder_->out_channels();
  }
}

std::unique_ptr<Task> Recognizer::task(const DataInfo& data) const { return make_task(data); }

std::vector<std::string> Recognizer::output_names() const {
  std::vector<std::string> names(class_count());
  for (std::int64_t i = 0; i < class_count(); ++i)
    names[i] = encode_utf8(spelling().dictionary().token(i));
  return names;
}

void Recognizer::check_size(at::IntArrayRef size) const {
  const Size seen = rectifier_ ? rectifier_->output_size() : Size{size[0], size[1]};
  if (backbone_) {
    backbone_->check_size({seen.height, seen.width});
  } else if (encoder_) {
    encoder_->check_size(seen);
  }
}

void Recognizer::check_data(const Dataset& dataset, const DataCheck& check) const {
  if (check.decode) {
    const std::vector<std::int64_t> shape = describe_data(dataset).shapes.at(kImage);
    blame(check.key, [&] { check_size(shape); });
  }
  if (check.is_training) {
    check_training_labels(dataset, check);
    return;
  }
  for (std::int64_t index = 0; index < dataset.size(); ++index) {
    text::label_of(text::text_image_of(dataset.record(index)));
  }
}

Fields Recognizer::collate(std::span<const Sample> samples) const {
  Fields batch = preprocessor_.collate(samples);
  std::vector<double> shares;
  std::vector<at::Tensor> labels;
  const at::IntArrayRef size = batch.at(kImage).sizes().slice(1, 2);
  for (const Sample& sample : samples) {
    blame(sample.name, [&] { check_size({sample.fields.at(kImage).size(0), size[1]}); });
    shares.push_back(share_of(sample, size[1]));
    if (const at::Tensor* label = sample.fields.find(kLabel)) labels.push_back(*label);
  }
  check_size(size);
  batch[kShares] = at::tensor(shares);
  if (!labels.empty()) batch[kLabel] = pad_labels(labels);
  return batch;
}

Predictions Recognizer::predict(const Fields& batch, const ForwardContext& context) {
  return {{{kFoundText, spelling().decode(read(batch, raw_outputs(batch, context).at("logits")))}}};
}

Deployment Recognizer::deployment(const DeploymentOptions& options) const {
  Deployment made = preprocessor_.deployment("text_recognition", options);
  made.further_inputs = {kValidRatio};
  made.run = [this, options](const Fields& inputs, const ForwardContext& context) -> Fields {
    const at::Tensor& images = inputs.at(Deployment::kImages);
    Fields batch = preprocessor_.adopt(images);
    const Size size = ImagePreprocessor::input_size(batch);
    check_size({size.height, size.width});
    const at::Tensor* given = inputs.find(kValidRatio);
    const auto width = static_cast<double>(options.is_raw ? size.width : images.size(2));
    batch[kShares] =
        (given ? *given : at::ones({images.size(0)})) * (width / static_cast<double>(size.width));
    Fields raw = raw_outputs(batch, context);
    if (options.is_raw) return raw;
    return {{"symbols", read(batch, raw.at("logits"))}, {"scores", raw.at("logits").softmax(2)}};
  };
  return made;
}

at::Tensor Recognizer::features(const Fields& batch, const ForwardContext& context) const {
  at::Tensor maps = preprocessor_.forward(batch, context.compute);
  if (rectifier_) maps = rectifier_->forward(maps, context);
  if (backbone_) maps = backbone_->forward(maps, context).back();
  return encoder_ ? encoder_->forward(maps, batch.at(kShares), context) : maps;
}

double share_of(const Sample& sample, std::int64_t width) {
  const at::Tensor* padded = sample.fields.find(kValidRatio);
  return (padded ? padded->item<double>() : 1) *
         static_cast<double>(sample.fields.at(kImage).size(1)) / static_cast<double>(width);
}

at::Tensor within_shares(const at::Tensor& shares, std::int64_t length) {
  return at::arange(length, shares.options()) < shares.unsqueeze(1) * length;
}

}  // namespace keel::text_recognition
