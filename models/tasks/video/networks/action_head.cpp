#include "models/tasks/video/networks/action_head.h"

#include <ATen/ATen.h>

#include "models/nn/fill.h"
#include "models/nn/head_options.h"
#include "models/ops/random/dropout.h"

namespace keel::video {
namespace {

at::Tensor class_numbers(const at::Tensor& scores) {
  return at::arange(scores.size(1), scores.options().dtype(at::kLong));
}

double usual_dropout(ActionHead::Kind kind) {
  if (kind == ActionHead::Kind::i3d) return 0.5;
  return kind == ActionHead::Kind::tsn ? 0.4 : 0.8;
}

}  // namespace

ActionLoss::ActionLoss(const Options& options, std::int64_t class_count)
    : weight_(options.get_or("loss_weight", 1.0, kNonNegative)), entropy_(options, class_count) {}

at::Tensor ActionLoss::operator()(const at::Tensor& logits, const at::Tensor& targets) const {
  return weight_ * entropy_.softmax(logits, targets).sum() /
         (targets * entropy_.class_weights(logits.options())).sum();
}

ActionHead::ActionHead(const Options& options, const Context& context, Kind kind)
    : kind_(kind),
      class_count_(read_class_count(options, context.classes)),
      loss_(context.registry.build<ActionLoss>(options.section("loss_cls"), class_count_,
                                               "mmaction.CrossEntropyLoss")),
      dropout_(options.get_or("dropout_ratio", usual_dropout(kind), {0, 0.999})),
      init_std_(options.get_or("init_std", kind == Kind::tsm ? 0.001 : 0.01, kPositive)),
      smoothing_(options.get_or("label_smooth_eps", 0.0, kFraction)),
      averages_probabilities_(options.one_of("average_clips", {"prob", "score"}) == "prob"),
      ranks_(options.one_or_many<std::int64_t>("topk", {1, 5}, kCount)),
      classifier_(add<Linear>("fc_cls",
                              read_shared_channels(options, "in_channels", {context.in_channels}),
                              class_count_)) {
  classifier_->class_rows = ClassRows{};
  options.supports_only("spatial_type", "avg");
  options.supports_only("multi_class", "false");
  if (takes_frames()) {
    options.section("consensus").one_of("type", {"AvgConsensus"});
    options.section("consensus").supports_only("dim", "1");
  }
  if (kind != Kind::tsm) return;
  view_length_ = options.get_or<std::int64_t>("num_segments", 8, {1, 4096});
  options.supports_only("temporal_pool", "false");
  options.inapplicable({"is_shift"});
}

void ActionHead::initialize(const InitContext& context) {
  const TensorMap own = classifier_->weights();
  fill_normal(own.at("weight"), 0, init_std_, context.key.fold(path()));
  own.at("bias").zero_();
}

at::Tensor ActionHead::forward(const at::Tensor& frames, const ForwardContext& context) const {
  at::Tensor features = kind_ == Kind::tsm ? frames : frames.mean(1, /*keepdim=*/true);
  if (is_training() && dropout_ > 0) {
    features = dropout(features, dropout_, context.key.fold(path()));
  }
  return classifier_->forward(features.mean(1), context).to(context.compute.weight_dtype());
}

Fields ActionHead::loss(const at::Tensor& logits, const at::Tensor& labels) const {
  Fields terms;
  const at::Tensor rank = rank_of_labels(logits.detach(), labels);
  for (const std::int64_t k : ranks_) terms[fmt::format("top{}_acc", k)] = rank < k;
  const at::Tensor wanted = (class_numbers(logits) == labels.unsqueeze(1)).to(logits.dtype());
  terms["loss_cls"] =
      (*loss_)(logits, (1 - smoothing_) * wanted + smoothing_ / static_cast<double>(class_count_));
  return terms;
}

at::Tensor ActionHead::combine_views(const at::Tensor& logits) const {
  return (averages_probabilities_ ? logits.softmax(2) : logits).mean(1);
}

// A tie goes to the lower class, as in argmax. A NaN on either side counts against the label.
at::Tensor rank_of_labels(const at::Tensor& scores, const at::Tensor& labels) {
  const at::Tensor column = labels.unsqueeze(1);
  const at::Tensor own = scores.gather(1, column);
  return (~(scores <= own) | ((scores == own) & (class_numbers(scores) < column))).sum(1);
}

}  // namespace keel::video
