#include <ATen/ATen.h>
#include <torch/csrc/autograd/custom_function.h>

#include "models/ops/batch_norm.h"

namespace keel {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

struct SharedStatistics {
  at::Tensor mean;
  at::Tensor variance;
  /// The values of each channel over all ranks. It stays on the device.
  at::Tensor count;
};

SharedStatistics share_statistics(const at::Tensor& x, const at::Tensor& weight,
                                  ProcessGroup& group, bool counts) {
  std::tuple own{at::zeros_like(weight), at::zeros_like(weight)};
  const auto& [mean, variance] = own;
  if (x.numel() > 0) own = at::batch_norm_update_stats(x, mean, variance, 1);
  // In float64, the mean square can carry the variance without losing it.
  const at::Tensor centre = mean.to(at::kDouble);
  const at::Tensor sums = at::stack({at::ones_like(centre), centre, variance + centre * centre});
  sums.mul_(counts ? x.numel() / x.size(1) : 0);
  group.sum(sums);
  sums[0].clamp_min_(1);  // Every rank's point cloud may be empty.
  const at::Tensor shared = sums[1] / sums[0];
  return {shared.to(weight.dtype()),
          (sums[2] / sums[0] - shared * shared).clamp_min_(0).to(weight.dtype()),
          sums[0].to(weight.dtype())};
}

struct Peers : torch::CustomClassHolder {
  Peers(ProcessGroup& own_group, bool own_counts) : group(own_group), counts(own_counts) {}

  ProcessGroup& group;
  bool counts;
};

// Passes its inputs on to a BatchNorm that takes the statistics for constants. What that leaves out
// of the input's gradient follows from the gradients of the weight and bias, summed over the ranks.
struct ThroughStatistics : torch::autograd::Function<ThroughStatistics> {
  static variable_list forward(AutogradContext* context, const at::Tensor& x,
                               const at::Tensor& weight, const at::Tensor& bias,
                               const SharedStatistics& statistics, double eps, const Peers& peers) {
    context->save_for_backward(
        {x, weight, statistics.mean, (statistics.variance + eps).rsqrt(), statistics.count});
    context->saved_data["peers"] =
        c10::IValue::make_capsule(c10::make_intrusive<Peers>(peers.group, peers.counts));
    return {x, weight, bias};
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    gradients.resize(6);
    if (!context->needs_input_grad(0)) return gradients;
    const variable_list saved = context->get_saved_variables();
    const auto [x, weight, mean, inverse_std, count] =
        std::tie(saved[0], saved[1], saved[2], saved[3], saved[4]);
    const auto peers =
        c10::static_intrusive_pointer_cast<Peers>(context->saved_data["peers"].toCapsule());

    const at::Tensor sums = at::stack({gradients[1], gradients[2]});
    peers->group.sum(sums);
    if (!peers->counts) return gradients;
    const at::Tensor scale = -weight * inverse_std / count;
    const at::Tensor slope = scale * sums[0] * inverse_std;
    const at::Tensor offset = scale * sums[1] - slope * mean;
    gradients[0] = at::addcmul(offset.view({-1, 1, 1}), x, slope.view({-1, 1, 1}))
                       .add_(gradients[0])
                       .to(x.dtype());
    return gradients;
  }
};

// The sum over the ranks, whose gradient is such a sum too.
struct SumOverRanks : torch::autograd::Function<SumOverRanks> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& own, ProcessGroup* group) {
    context->saved_data["peers"] =
        c10::IValue::make_capsule(c10::make_intrusive<Peers>(*group, true));
    return summed(own, *group);
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    const auto peers =
        c10::static_intrusive_pointer_cast<Peers>(context->saved_data["peers"].toCapsule());
    return {summed(gradients[0], peers->group), {}};
  }

  static at::Tensor summed(const at::Tensor& own, ProcessGroup& group) {
    at::Tensor total = own.clone(at::MemoryFormat::Contiguous);
    group.sum(total);
    return total;
  }
};

}  // namespace

BatchNormResult batch_norm_masked(const BatchNormArguments& arguments, const at::Tensor& counts,
                                  ProcessGroup* group) {
  const at::Tensor& x = arguments.input;
  const at::Tensor chosen = counts.unsqueeze(1).expand_as(x);
  const at::Tensor wide = at::where(chosen, x, 0).to(at::kDouble);
  at::Tensor sums =
      at::stack({chosen.sum(0, false, at::kDouble), wide.sum(0), wide.square().sum(0)});
  if (group) sums = SumOverRanks::apply(sums, group);
  const at::Tensor count = sums[0].detach().clamp_min(1);
  const at::Tensor mean = sums[1] / count;
  const at::Tensor variance = (sums[2] / count - mean.square()).clamp_min(0);
  const at::Tensor scale = (variance + arguments.eps).rsqrt().to(x.dtype()) * arguments.weight;
  return {at::where(chosen, (x - mean.to(x.dtype())) * scale + arguments.bias, x),
          mean.detach().to(x.dtype()),
          (variance.detach() * count / (count - 1).clamp_min(1)).to(x.dtype())};
}

BatchNormResult batch_norm_synchronized(BatchNormArguments arguments, BatchNormKernel kernel,
                                        ProcessGroup& group, bool counts) {
  const SharedStatistics statistics =
      share_statistics(arguments.input.detach(), arguments.weight.detach(), group, counts);
  const variable_list passed =
      ThroughStatistics::apply(arguments.input, arguments.weight, arguments.bias, statistics,
                               arguments.eps, Peers(group, counts));
  arguments.input = passed[0];
  arguments.weight = passed[1];
  arguments.bias = passed[2];
  arguments.mean = statistics.mean;
  arguments.variance = statistics.variance;
  return {kernel(arguments).output, statistics.mean,
          statistics.variance * statistics.count / (statistics.count - 1).clamp_min_(1)};
}

}  // namespace keel
