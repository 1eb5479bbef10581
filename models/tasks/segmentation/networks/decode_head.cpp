#include "models/tasks/segmentation/networks/decode_head.h"

#include <numeric>

#include "models/nn/branches.h"
#include "models/nn/head_options.h"
#include "models/ops/random/dropout.h"
#include "models/ops/resize/resample.h"
#include "models/tasks/segmentation/fields.h"

namespace keel::segmentation {
namespace {

PixelLogits::Rules read_label_rules(const Options& options, const Classes& classes) {
  const std::int64_t count = read_class_count(options, classes);
  if (count < 2 || count > kVoid) {
    options.fail("num_classes",
                 fmt::format("is {}, and must be from 2 to {}\nThe background is a class too. For "
                             "one channel of logits, set num_classes: 2 and out_channels: 1.",
                             count, kVoid));
  }
  // Labels are never negative, so a negative index such as PyTorch's -100 ignores only kVoid.
  const auto ignored = options.get_or("ignore_index", kVoid, {.high = kVoid});
  return {.class_count = count,
          .ignore_index = ignored < 0 ? kVoid : ignored,
          .align_corners = options.get_or("align_corners", false),
          .threshold = options.get_or("threshold", 0.3, kFraction)};
}

}  // namespace

DecodeHead::DecodeHead(const Options& options, const Context& context, Maps maps)
    : maps_(maps),
      init_(options, "{type: Normal, std: 0.01, override: {name: conv_seg}}"),
      rules_(read_label_rules(options, context.classes)),
      convs_{ConvModule::read_norm(options), read_activation(options, Activation::relu)},
      outputs_(options.get_or("out_channels", rules_.class_count)),
      channels_(options.get<std::int64_t>("channels", {1, 16384})),
      dropout_(options.get_or("dropout_ratio", 0.1, {-1, 0.99})) {
  choose_maps(options, context.in_channels);
  if (outputs_ != rules_.class_count && (outputs_ != 1 || rules_.class_count != 2)) {
    options.fail("out_channels", fmt::format("must be {}, the number of classes, or 1 for two",
                                             rules_.class_count));
  }
  if (outputs_ > 1) options.inapplicable({"threshold"});
  classifier_ = add_classifier("conv_seg");

  const std::vector<Options> losses = options.has("loss_decode")
                                          ? options.one_or_many_sections("loss_decode")
                                          : std::vector{options.section("loss_decode")};
  if (losses.empty()) options.fail("loss_decode", "is empty");
  for (const Options& loss : losses) {
    losses_.push_back(context.registry.build<Loss>(loss, {outputs_}, "mmseg.CrossEntropyLoss"));
  }
  if (!options.has("sampler")) return;
  const std::shared_ptr<const HardPixels> sampler =
      context.registry.build<HardPixels>(options.section("sampler"), {});
  if (losses_.size() > 1 || !losses_.front()->learn_from(sampler))
    options.fail("sampler", "needs one CrossEntropyLoss, without use_sigmoid, as loss_decode");
}

std::shared_ptr<Conv2d> DecodeHead::add_classifier(const std::string& name) {
  auto classifier = add<Conv2d>(name, ConvShape{channels_, outputs_, 1}, ConvStyle{.bias = true});
  if (outputs_ > 1) classifier->class_rows = ClassRows{};
  return classifier;
}

void DecodeHead::choose_maps(const Options& options, const std::vector<std::int64_t>& offered) {
  const auto count = std::ssize(offered);
  std::vector<std::int64_t> usual(maps_ == Maps::one ? 1 : count);
  std::iota(usual.begin(), usual.end(), count - std::ssize(usual));
  indices_ = options.one_or_many("in_index", usual,
                                 {static_cast<double>(-count), static_cast<double>(count - 1)});
  if (indices_.empty()) options.fail("in_index", "is empty");
  options.one_of("input_transform", {maps_ == Maps::one ? "resize_concat" : "multiple_select"});
  for (std::int64_t& index : indices_) {
    index = (index + count) % count;
    in_channels_.push_back(offered[index]);
  }
  if (options.one_or_many("in_channels", in_channels_) != in_channels_) {
    options.fail("in_channels", fmt::format("must be {}, as in the maps that in_index chooses",
                                            fmt::join(in_channels_, ", ")));
  }
  if (maps_ == Maps::one) in_channels_ = {c10::sum_integers(in_channels_)};
}

std::shared_ptr<ConvModule> DecodeHead::add_conv(Layer& owner, const std::string& name,
                                                 std::int64_t in_channels, std::int64_t kernel_size,
                                                 std::int64_t dilation) const {
  return owner.add<ConvModule>(name, ConvShape{in_channels, channels_, kernel_size, 1, dilation},
                               convs_.norm, convs_.activation);
}

at::Tensor DecodeHead::resize_like(const at::Tensor& map, const at::Tensor& model,
                                   const ForwardContext& context) const {
  if (map_size(map) == map_size(model)) return map;
  return resize_bilinear(map, map_size(model), rules_.align_corners, context.compute.tuned);
}

Features DecodeHead::choose(const Features& features, const ForwardContext& context) const {
  Features maps;
  for (const std::int64_t index : indices_) maps.push_back(features[index]);
  if (maps_ == Maps::one && maps.size() > 1) {
    maps = {JoinedMaps{maps, rules_.align_corners}.join(context.compute.tuned)};
  }
  if (extra_index_) maps.push_back(features[*extra_index_]);
  if (refines()) maps.push_back(features.back());
  return maps;
}

at::Tensor DecodeHead::drop(const Layer& layer, const at::Tensor& map,
                            const ForwardContext& context) const {
  return is_training() && dropout_ > 0
             ? drop_channels(map, dropout_, context.key.fold(layer.path()))
             : map;
}

at::Tensor DecodeHead::classify(const at::Tensor& map, const ForwardContext& context) const {
  return classifier_->forward(drop(*this, map, context), context);
}

DecodeHead::Result DecodeHead::train_step(const Features& features, const at::Tensor& mask,
                                          const ForwardContext& context) const {
  const at::Tensor logits = forward(features, context);
  return {logits, losses_of(logits, mask, context)};
}

Fields DecodeHead::losses_of(const at::Tensor& logits, const at::Tensor& mask,
                             const ForwardContext& context) const {
  PixelLogits pixels(logits, mask, rules_, context.compute.tuned);
  Fields terms;
  for (const auto& loss : losses_) {
    const at::Tensor value = loss->forward(pixels);
    at::Tensor& term = terms[loss->name()];
    term = term.defined() ? term + value : value;
  }
  terms["acc_seg"] = pixels.accuracy();
  return terms;
}

at::Tensor join_channels(Features maps, const ForwardContext& context) {
  if (!context.compute.tuned) return at::cat(maps, 1);
  for (at::Tensor& map : maps) map = as_pixels(map);
  return as_maps(at::cat(maps, 3));
}

}  // namespace keel::segmentation
