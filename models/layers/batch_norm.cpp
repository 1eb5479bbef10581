#include "models/layers/batch_norm.h"

#include "models/ops/batch_norm.h"
#include "runtime/model/statistics_ledger.h"

namespace keel {

NormConfig NormConfig::read(const Options& options) {
  return {.eps = options.get_or("eps", 1e-5, kPositive),
          .momentum = options.get_or("momentum", 0.1, kFraction),
          .requires_grad = options.get_or("requires_grad", true),
          .synchronized = options.one_of("type", {"BN", "BN2d", "SyncBN"}) == "SyncBN"};
}

BatchNorm::BatchNorm(std::int64_t channels, const NormConfig& config)
    : eps_(config.eps),
      synchronized_(config.synchronized),
      weight_(register_parameter("weight", at::empty({channels}), config.requires_grad)),
      bias_(register_parameter("bias", at::empty({channels}), config.requires_grad)),
      running_{register_buffer("running_mean", at::empty({channels})),
               register_buffer("running_var", at::empty({channels})),
               register_buffer("num_batches_tracked", at::empty({}, at::kLong)), config.momentum} {}

void BatchNorm::reset(RandomKey /*key*/) {
  weight_.fill_(1);
  bias_.zero_();
  running_.mean.zero_();
  running_.variance.fill_(1);
  running_.updates.zero_();
}

at::Tensor BatchNorm::forward(const at::Tensor& input, const ForwardContext& context,
                              const Epilogue& epilogue) const {
  BatchNormArguments arguments{input, weight_,           bias_,        eps_, {},
                               {},    epilogue.residual, epilogue.relu};
  const bool shared = synchronized_ && is_training() && context.group && context.group->size() > 1;
  if (!is_training() || (!shared && input.numel() == input.size(1))) {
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
  return context.output(*this, result.output);
}

}  // namespace keel
