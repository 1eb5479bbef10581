#include "models/tasks/classification/networks/head.h"

#include "models/augment/batch_augment.h"
#include "models/nn/feature_norm.h"
#include "models/nn/fill.h"
#include "models/nn/head_options.h"
#include "models/nn/linear.h"
#include "models/ops/random/dropout.h"
#include "models/tasks/classification/parts.h"

namespace keel::classification {
namespace {

constexpr Bounds kWidth{1, 1e7};

class LinearClsHead final : public Head {
 public:
  LinearClsHead(const Options& options, const Context& context)
      : Head(options, context, "{type: Normal, layer: Linear, std: 0.01}"),
        fc_(add<Linear>("fc", context.in_channels, class_count())) {
    fc_->class_rows = ClassRows{};
  }

  at::Tensor forward(const at::Tensor& features, const ForwardContext& context) const override {
    return fc_->forward(features, context);
  }

 private:
  std::shared_ptr<Linear> fc_;
};

// Hidden layers, each with an activation and dropout, before the last.
class StackedLinearClsHead final : public Head {
 public:
  StackedLinearClsHead(const Options& options, const Context& context)
      : Head(options, context, "null"),
        dropout_(options.get_or("dropout_rate", 0.0, {0, 0.99})),
        activation_(read_activation(options, Activation::relu)) {
    options.supports_only("norm_cfg", "null");
    auto widths = options.get<std::vector<std::int64_t>>("mid_channels", kWidth);
    widths.push_back(class_count());
    const auto layers = add<Layer>("layers");
    std::int64_t in = context.in_channels;
    for (const std::int64_t out : widths) {
      fcs_.push_back(layers->add<Layer>(std::to_string(fcs_.size()))->add<Linear>("fc", in, out));
      in = out;
    }
    fcs_.back()->class_rows = ClassRows{};
  }

  at::Tensor forward(const at::Tensor& features, const ForwardContext& context) const override {
    at::Tensor x = features;
    for (const auto& fc : std::span(fcs_).first(fcs_.size() - 1)) {
      x = activate(fc->forward(x, context), activation_);
      if (is_training() && dropout_ > 0) x = dropout(x, dropout_, context.key.fold(fc->path()));
    }
    return fcs_.back()->forward(x, context);
  }

 private:
  double dropout_;
  Activation activation_;
  std::vector<std::shared_ptr<Linear>> fcs_;
};

// One linear layer that starts at zero, after a hidden one if `hidden_dim` is set. DeiT's
// head has a second one for the distillation token, and averages the two.
template <bool kIsDistilled>
class VisionTransformerClsHead final : public Head {
 public:
  VisionTransformerClsHead(const Options& options, const Context& context)
      : Head(options, context, "{type: Constant, layer: Linear, val: 0}") {
    const std::shared_ptr<Layer> layers = add<Layer>("layers");
    const auto width = options.find<std::int64_t>("hidden_dim", kWidth);
    if (width) {
      hidden_ = layers->add<Linear>("pre_logits", context.in_channels, *width);
      activation_ = read_activation(options, Activation::tanh);
    } else {
      options.inapplicable({"act_cfg"});
    }
    fc_ = layers->add<Linear>("head", width.value_or(context.in_channels), class_count());
    fc_->class_rows = ClassRows{};
    if (!kIsDistilled) return;
    second_ = layers->add<Linear>("head_dist", width.value_or(context.in_channels), class_count());
    second_->class_rows = ClassRows{};
  }

  void initialize(const InitContext& context) override {
    Head::initialize(context);
    if (!hidden_ || is_pretrained()) return;
    const TensorMap own = hidden_->weights();
    fill_truncated_normal(own.at("weight"), 0, 1 / std::sqrt(fan_in(own.at("weight"))), -2, 2,
                          context.key.fold(hidden_->path()));
    own.at("bias").zero_();
  }

  at::Tensor forward(const at::Tensor& features, const ForwardContext& context) const override {
    if (features.dim() != (kIsDistilled ? 3 : 2))
      throw InputError("DeiTClsHead and DistilledVisionTransformer's two tokens go only together");
    const at::Tensor x =
        hidden_ ? activate(hidden_->forward(features, context), activation_) : features;
    if (!kIsDistilled) return fc_->forward(x, context);
    return (fc_->forward(x.select(1, 0), context) + second_->forward(x.select(1, 1), context)) / 2;
  }

 private:
  std::shared_ptr<Linear> hidden_;
  Activation activation_ = Activation::none;
  std::shared_ptr<Linear> fc_;
  std::shared_ptr<Linear> second_;
};

}  // namespace

Head::Head(const Options& options, const Context& context, std::string_view default_init)
    : class_count_(read_class_count(options, context.classes)),
      init_(options, default_init),
      loss_(context.registry.build<Loss>(options.section("loss"), {class_count_},
                                         "CrossEntropyLoss")) {
  if (options.get_or("in_channels", context.in_channels) != context.in_channels) {
    options.fail(
        "in_channels",
        fmt::format("must be {}, which is what reaches the head\nLeave it out to have it inferred.",
                    context.in_channels));
  }
  if (options.get_or("cal_acc", false)) {
    logged_topk_ =
        options.one_or_many<std::int64_t>("topk", {1}, {1, static_cast<double>(class_count_)});
  } else {
    options.inapplicable({"topk"});
  }
}

Fields Head::loss(const at::Tensor& logits, const Fields& batch) const {
  const at::Tensor& labels = batch.at(kLabel);
  Fields entries{{"loss", loss_->forward(logits, mixed_labels(batch, labels, logits))}};
  for (const std::int64_t k : logged_topk_) {
    const at::Tensor hits = std::get<1>(logits.detach().topk(k)).eq(labels.unsqueeze(1)).any(1);
    entries[fmt::format("accuracy_top-{}", k)] = hits.to(logits.dtype()) * 100;
  }
  return entries;
}

void register_heads(Registry& registry) {
  registry.add<Head, LinearClsHead>("mmpretrain.LinearClsHead");
  registry.add<Head, StackedLinearClsHead>("mmpretrain.StackedLinearClsHead");
  registry.add<Head, VisionTransformerClsHead<false>>("mmpretrain.VisionTransformerClsHead");
  registry.add<Head, VisionTransformerClsHead<true>>("mmpretrain.DeiTClsHead");
}

}  // namespace keel::classification
