#include "models/tasks/segmentation/networks/encoder_decoder.h"

#include "models/ops/resize/resample.h"
#include "models/ops/resize/resized_argmax.h"
#include "models/tasks/segmentation/data/mask_check.h"
#include "models/tasks/segmentation/fields.h"
#include "models/tasks/segmentation/transforms/views.h"
#include "runtime/device/transfer.h"

namespace keel::segmentation {
namespace {

Fields blank_predictions(const at::Tensor& sizes, bool with_foreground, c10::Device device) {
  const at::Tensor most = sizes.amax(0);
  const std::array shape{sizes.size(0), most[0].item<std::int64_t>(), most[1].item<std::int64_t>()};
  Fields fields{{kPredicted, at::zeros(shape, at::device(device).dtype(at::kByte))},
                {kPredictedSizes, sizes}};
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
  const Node* main = options.take("decode_head");
  if (!main) options.fail_missing("decode_head");
  const auto stages = main->get_if<Node::List>() ? add<Layer>("decode_head") : nullptr;
  for (const Options& section : options.one_or_many_sections("decode_head")) {
    auto head = build(section, context.data.classes);
    if (head->refines() == cascade_.empty()) {
      section.fail("type",
                   "does not fit its place\nIn a list of heads, those after the first must refine "
                   "it, as OCRHead does.");
    }
    const std::string number = std::to_string(cascade_.size());
    cascade_[stages ? "decode_" + number : "decode"] = head_ =
        stages ? stages->adopt(number, std::move(head)) : adopt("decode_head", std::move(head));
  }
  if (!head_) options.fail("decode_head", "is empty");
  options.supports_only("num_stages", std::to_string(cascade_.size()));

  const Node* auxiliary = options.take("auxiliary_head");
  const auto list =
      auxiliary && auxiliary->get_if<Node::List>() ? add<Layer>("auxiliary_head") : nullptr;
  for (const Options& section : options.one_or_many_sections("auxiliary_head")) {
    auto head = build(section, {context.data.classes.names, class_count()});
    if (head->rules().class_count != class_count()) {
      section.fail("num_classes", fmt::format("must be {}, as in decode_head", class_count()));
    }
    if (head->refines()) section.fail("type", "must follow another head in decode_head");
    const std::string number = std::to_string(auxiliary_.size());
    auxiliary_[list ? "aux_" + number : "aux"] =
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
  Fields batch = preprocessor_.collate(samples);
  const at::Tensor* flips = samples.front().fields.find(kViewFlips);
  if (!flips) return batch;
  std::vector<at::Tensor> all_flips;
  for (const Sample& sample : samples) all_flips.push_back(sample.fields.at(kViewFlips));
  batch[on_host(kViewFlips)] = at::stack(all_flips, 1);
  for (std::int64_t view = 0; view < flips->size(0); ++view) {
    std::vector<Sample> own(samples.begin(), samples.end());
    for (Sample& sample : own) {
      sample.fields[kImage] = fields_of_view(sample.fields, view).at(kImage);
      sample.fields.erase(kMask);
    }
    add_view(batch, view, preprocessor_.collate(own));
  }
  return batch;
}

Features EncoderDecoder::features(const at::Tensor& images, const ForwardContext& context) const {
  Features maps = backbone_->forward(images, context);
  return neck_ ? neck_->forward(std::move(maps), context) : maps;
}

at::Tensor EncoderDecoder::logits_of(const at::Tensor& images,
                                     const ForwardContext& context) const {
  Features maps = features(images, context);
  for (const auto& [prefix, head] : cascade_) maps.push_back(head->forward(maps, context));
  return maps.back();
}

Fields EncoderDecoder::raw_outputs(const Fields& batch, const ForwardContext& context) const {
  return {{"logits", logits_of(preprocessor_.images(batch, context.compute), context)}};
}

Fields EncoderDecoder::loss(const Fields& batch, const ForwardContext& context) {
  const auto [images, mask] = preprocessor_.for_training(batch, context.compute);
  Features maps = features(images, context);
  Fields terms;
  for (const auto* heads : {&cascade_, &auxiliary_}) {
    for (const auto& [prefix, head] : *heads) {
      const auto [logits, losses] = head->train_step(maps, mask, context);
      for (const auto& [name, term] : losses) terms[fmt::format("{}.{}", prefix, name)] = term;
      maps.push_back(logits);
    }
  }
  return terms;
}

void EncoderDecoder::for_each_image(const Fields& batch, const ForwardContext& context,
                                    const std::function<void(const at::Tensor&)>& use) const {
  const Compute& compute = context.compute;
  const auto resize = [&](const at::Tensor& logits, at::IntArrayRef size) {
    return resize_bilinear(logits.to(compute.weight_dtype()), size, head_->rules().align_corners,
                           compute.tuned);
  };
  const auto network = [&](const at::Tensor& images) {
    return resize(logits_of(images, context), map_size(images));
  };
  for (const auto& [images, size, original_sizes] : preprocessor_.for_evaluation(batch, compute)) {
    const at::Tensor logits =
        windows_.sweep(images, network).slice(2, 0, size.height).slice(3, 0, size.width);
    for (std::int64_t i = 0; const auto [height, width] : original_sizes)
      use(resize(logits.narrow(0, i++, 1), {height, width})[0]);
  }
}

std::vector<at::Tensor> EncoderDecoder::average_views(const Fields& batch,
                                                      const ForwardContext& context) const {
  const auto flips = batch.at(on_host(kViewFlips)).accessor<bool, 3>();
  std::vector<at::Tensor> sums(flips.size(1));
  for (std::int64_t view = 0; view < flips.size(0); ++view) {
    std::int64_t image = 0;
    for_each_image(fields_of_view(batch, view), context, [&](const at::Tensor& logits) {
      at::Tensor shares = logits.size(0) == 1 ? logits.sigmoid() : logits.softmax(0);
      if (flips[view][image][0]) shares = shares.flip(2);
      if (flips[view][image][1]) shares = shares.flip(1);
      at::Tensor& sum = sums[image++];
      sum = sum.defined() ? sum.add_(shares) : shares;
    });
  }
  for (at::Tensor& sum : sums) {
    sum.div_(flips.size(0));
    sum = sum.size(0) == 1 ? sum.logit_() : sum.log_();
  }
  return sums;
}

Predictions EncoderDecoder::predict(const Fields& batch, const ForwardContext& context) {
  const Fields predictions = blank_predictions(Preprocessor::original_sizes(batch),
                                               class_count() == 2, context.compute.device);
  const Compute& compute = context.compute;
  const bool needs_only_labels = class_count() > 2 && windows_.size().empty();
  std::int64_t image = 0;
  const auto use = [&](const at::Tensor& logits) { decide(logits, image++, predictions); };
  if (batch.contains(on_host(kViewFlips))) {
    std::ranges::for_each(average_views(batch, context), use);
  } else if (needs_only_labels && compute.tuned && compute.device.is_cpu() &&
             compute.dtype != at::kDouble) {
    label_on_cpu(batch, context, predictions);
  } else {
    for_each_image(batch, context, use);
  }
  return {predictions};
}

void EncoderDecoder::label_on_cpu(const Fields& batch, const ForwardContext& context,
                                  const Fields& predictions) const {
  std::int64_t image = 0;
  for (const auto& [images, size, original_sizes] :
       preprocessor_.for_evaluation(batch, context.compute)) {
    const at::Tensor logits = logits_of(images, context);
    for (std::int64_t i = 0; const Size original : original_sizes) {
      const std::array ways{WayBack{images.size(2), size.height, original.height},
                            WayBack{images.size(3), size.width, original.width}};
      crop(predictions.at(kPredicted)[image++], {0, 0, original})
          .copy_(resized_argmax(logits[i++], ways, head_->rules().align_corners));
    }
  }
}

void EncoderDecoder::decide(const at::Tensor& logits, std::int64_t image,
                            const Fields& predictions) const {
  const auto place = [&](const char* name) {
    return crop(predictions.at(name)[image], {0, 0, {logits.size(1), logits.size(2)}});
  };
  if (class_count() == 2) {
    place(kForeground).copy_((logits.size(0) == 1 ? logits[0] : logits[1] - logits[0]).sigmoid());
  }
  place(kPredicted).copy_(labels_of(logits));
}

at::Tensor EncoderDecoder::labels_of(const at::Tensor& logits) const {
  return logits.size(-3) == 1 ? logits.squeeze(-3).sigmoid() > head_->rules().threshold
                              : logits.argmax(-3);
}

Deployment EncoderDecoder::deployment(const DeploymentOptions& options) const {
  Deployment made = preprocessor_.of_images().deployment("semantic_segmentation", options);
  made.run = [this, options](const Fields& inputs, const ForwardContext& context) -> Fields {
    const Fields batch = preprocessor_.of_images().adopt(inputs.at(Deployment::kImages));
    if (options.is_raw) return raw_outputs(batch, context);
    const auto [height, width] = ImagePreprocessor::input_size(batch);
    const at::Tensor images = preprocessor_.images(batch, context.compute);
    const at::Tensor logits = resize_bilinear(logits_of(images, context), map_size(images),
                                              head_->rules().align_corners, /*tuned=*/false)
                                  .narrow(2, 0, height)
                                  .narrow(3, 0, width);
    return {{Deployment::kLabels, labels_of(logits).to(at::kByte)}, {"logits", logits}};
  };
  made.notes["align_corners"] = head_->rules().align_corners;
  made.window = windows_.size();
  if (!made.window.empty()) made.notes["window_stride"] = windows_.stride();
  return made;
}

}  // namespace keel::segmentation
