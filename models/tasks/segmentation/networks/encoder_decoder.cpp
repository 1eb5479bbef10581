#include "models/tasks/segmentation/networks/encoder_decoder.h"

#include "models/ops/resize/resample.h"
#include "models/tasks/segmentation/data/mask_check.h"
#include "models/tasks/segmentation/fields.h"

namespace keel::segmentation {
namespace {

Fields blank_predictions(const std::vector<Preprocessor::Group>& groups, bool with_foreground,
                         c10::Device device) {
  std::vector<std::int64_t> sides;
  std::vector<std::int64_t> shape{0, 0, 0};
  for (const Preprocessor::Group& group : groups) {
    for (const auto [height, width] : group.original_sizes) {
      sides.insert(sides.end(), {height, width});
      shape = {shape[0] + 1, std::max(shape[1], height), std::max(shape[2], width)};
    }
  }
  Fields fields{{kPredicted, at::zeros(shape, at::device(device).dtype(at::kByte))},
                {kPredictedSizes, at::tensor(sides).view({-1, 2})}};
  if (with_foreground) fields[kForeground] = at::zeros(shape, at::device(device).dtype(at::kFloat));
  return fields;
}

}  // namespace

EncoderDecoder::EncoderDecoder(const Options& options, const Context& context)
    : preprocessor_(preprocessor_section(options, context.data_preprocessor),
                    image_channels(context.data)),
      windows_(options.section("test_cfg")),
      init_(options),
      backbone_(adopt("backbone", context.registry.build<Backbone>(
                                      options.required_section("backbone"),
                                      {image_channels(context.data), read_pretrained(options)}))) {
  options.section("train_cfg");  // Upstream's configs have it, and it is empty.
  if (options.has("neck")) {
    neck_ = adopt(
        "neck", context.registry.build<Neck>(options.section("neck"), {backbone_->out_channels()}));
  }
  add_heads(options, context);

  const std::int64_t padding = preprocessor_.padding_label();
  if (padding >= class_count() && padding != kVoid && padding != head_->rules().ignore_index) {
    preprocessor_section(options, context.data_preprocessor)
        .fail("seg_pad_val",
              fmt::format("is neither one of the {} classes nor ignored\nSet it to {}.",
                          class_count(), kVoid));
  }
}

void EncoderDecoder::add_heads(const Options& options, const Context& context) {
  const auto build = [&](const Options& head, const Classes& classes) {
    return context.registry.build<DecodeHead>(
        head,
        {context.registry, neck_ ? neck_->out_channels() : backbone_->out_channels(), classes});
  };
  heads_["decode"] = head_ =
      adopt("decode_head", build(options.required_section("decode_head"), context.data.classes));

  const Node* auxiliary = options.take("auxiliary_head");
  const auto list =
      auxiliary && auxiliary->get_if<Node::List>() ? add<Layer>("auxiliary_head") : nullptr;
  for (const Options& section : options.one_or_many_sections("auxiliary_head")) {
    auto head = build(section, {context.data.classes.names, class_count()});
    if (head->rules().class_count != class_count()) {
      section.fail("num_classes", fmt::format("must be {}, as in decode_head", class_count()));
    }
    const std::string number = std::to_string(heads_.size() - 1);
    heads_[list ? "aux_" + number : "aux"] =
        list ? list->adopt(number, std::move(head)) : adopt("auxiliary_head", std::move(head));
  }
}

void EncoderDecoder::check_data(const Dataset& dataset, const DataCheck& check) const {
  check_masks(dataset, {class_count(), head_->rules().ignore_index}, check);
  if (check.is_training || !check.decode) return;
  // A size that the backbone refuses would otherwise fail at the first validation, hours later.
  for (const Sample& sample : some_good_samples(dataset)) {
    backbone_->check_size(windows_.view_of(sample.fields.at(kImage).sizes().slice(0, 2)));
  }
}

Fields EncoderDecoder::collate(std::span<const Sample> samples) const {
  for (const Sample& sample : samples) {
    check_mask(sample, {class_count(), head_->rules().ignore_index});
  }
  return preprocessor_.collate(samples);
}

Features EncoderDecoder::features(const at::Tensor& images, const ForwardContext& context) const {
  Features maps = backbone_->forward(images, context);
  return neck_ ? neck_->forward(std::move(maps), context) : maps;
}

Fields EncoderDecoder::raw_outputs(const Fields& batch, const ForwardContext& context) const {
  const at::Tensor images = preprocessor_.images(batch, context.compute);
  return {{"logits", head_->forward(features(images, context), context)}};
}

Fields EncoderDecoder::loss(const Fields& batch, const ForwardContext& context) {
  const auto [images, mask] = preprocessor_.for_training(batch, context.compute);
  const Features maps = features(images, context);
  Fields terms;
  for (const auto& [prefix, head] : heads_) {
    for (const auto& [name, term] : head->loss(maps, mask, context)) {
      terms[fmt::format("{}.{}", prefix, name)] = term;
    }
  }
  return terms;
}

Predictions EncoderDecoder::predict(const Fields& batch, const ForwardContext& context) {
  const Compute& compute = context.compute;
  const auto resize = [&](const at::Tensor& logits, at::IntArrayRef size) {
    return resize_bilinear(logits.to(compute.weight_dtype()), size, head_->rules().align_corners,
                           compute.tuned);
  };
  const auto network = [&](const at::Tensor& images) {
    return resize(head_->forward(features(images, context), context), map_size(images));
  };
  const auto groups = preprocessor_.for_evaluation(batch, compute);
  const Fields predictions = blank_predictions(groups, class_count() == 2, compute.device);
  for (std::int64_t image = 0; const auto& [images, size, original_sizes] : groups) {
    const at::Tensor logits =
        windows_.sweep(images, network).slice(2, 0, size.height).slice(3, 0, size.width);
    for (std::int64_t i = 0; const auto [height, width] : original_sizes) {
      decide(resize(logits.narrow(0, i++, 1), {height, width})[0], image++, predictions);
    }
  }
  return {predictions};
}

void EncoderDecoder::decide(const at::Tensor& logits, std::int64_t image,
                            const Fields& predictions) const {
  const auto place = [&](const char* name) {
    return crop(predictions.at(name)[image], {0, 0, {logits.size(1), logits.size(2)}});
  };
  const bool single = logits.size(0) == 1;
  at::Tensor foreground;
  if (class_count() == 2) {
    foreground = (single ? logits[0] : logits[1] - logits[0]).sigmoid();
    place(kForeground).copy_(foreground);
  }
  place(kPredicted).copy_(single ? foreground > head_->rules().threshold : logits.argmax(0));
}

}  // namespace keel::segmentation
