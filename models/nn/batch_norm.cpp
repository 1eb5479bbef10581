#include "models/nn/batch_norm.h"

#include "models/ops/norm/batch_norm.h"
#include "runtime/model/statistics_ledger.h"

namespace keel {

BatchNorm::BatchNorm(std::int64_t channels, const NormConfig& config)
    : FeatureNorm(channels, config),
      synchronized_(config.synchronized),
      running_{register_buffer("running_mean", at::empty({channels})),
               register_buffer("running_var", at::empty({channels})),
               register_buffer("num_batches_tracked", at::empty({}, at::kLong)), config.momentum} {}

void BatchNorm::reset(RandomKey key) {
  FeatureNorm::reset(key);
  running_.mean.zero_();
  running_.variance.fill_(1);
  running_.updates.zero_();
}

at::Tensor BatchNorm::forward(const at::Tensor& input, const ForwardContext& context,
                              const Epilogue& epilogue) const {
  // A clip's frames, one above the other, are an image.
  const bool is_clip = input.dim() == 5;
  const auto as_images = [&](const at::Tensor& x) {
    return is_clip && x.defined() ? x.flatten(2, 3) : x;
  };
  BatchNormArguments arguments{
      as_images(input),   weight(), bias(), eps(), {}, {}, as_images(epilogue.residual),
      epilogue.activation};
  const bool shared = shares_statistics(context);
  if (!is_training() || (!shared && input.numel() <= input.size(1))) {
    arguments.mean = running_.mean;
    arguments.variance = running_.variance;
  }
  const BatchNormKernel kernel =
      context.compute.tuned ? fastest_batch_norm(arguments) : batch_norm_plain;
  const BatchNormResult result =
      shared ? batch_norm_synchronized(arguments, kernel, *context.group, !context.is_filler)
             : kernel(arguments);
  if (result.mean.defined() && context.statistics) {
    context.statistics->record(*this, result.mean, result.variance);
  }
  return context.output(
      *this, is_clip ? result.output.unflatten(2, input.sizes().slice(2, 2)) : result.output);
}

at::Tensor BatchNorm::forward_rows(const at::Tensor& rows, const ForwardContext& context,
                                   bool relu) const {
  const at::Tensor column = rows.view({1, rows.size(0), 1, rows.size(1)}).permute({0, 3, 1, 2});
  return forward(column, context, {.activation = relu ? Activation::relu : Activation::none})
      .permute({0, 2, 3, 1})
      .reshape(rows.sizes());
}

at::Tensor BatchNorm::forward_masked(const at::Tensor& input, const at::Tensor& is_real,
                                     const ForwardContext& context) const {
  const at::Tensor rows = input.to(weight().dtype()).flatten(0, 1);
  if (!is_training()) return forward(rows, context, {}).view_as(input);
  const at::Tensor counts = is_real.flatten().bitwise_and(!context.is_filler);
  const BatchNormResult result =
      batch_norm_masked({rows, weight(), bias(), eps()}, counts,
                        shares_statistics(context) ? context.group : nullptr);
  if (context.statistics) context.statistics->record(*this, result.mean, result.variance);
  return context.output(*this, result.output.view_as(input));
}

}  // namespace keel
