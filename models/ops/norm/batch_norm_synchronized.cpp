#include <ATen/ATen.h>
#include <torch/csrc/autograd/custom_function.h>

#include "models/ops/norm/batch_norm.h"
#include "models/ops/norm/shared_moments_kernel.h"
#include "models/ops/operator.h"

namespace keel {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

kernels::Channels channels_of(const at::Tensor& row) {
  return {row.device(), row.scalar_type(), row.numel()};
}

at::Tensor run_summing(const at::Tensor& mean, const at::Tensor& variance, double values) {
  at::Tensor sums = mean.new_empty({3, mean.numel()}, at::kDouble);
  kernels::moments_to_sums(channels_of(mean), mean.const_data_ptr(), variance.const_data_ptr(),
                           values, sums.data_ptr<double>());
  return sums;
}

// Turns the sums into moments, which have the type of `weight`.
at::Tensor run_averaging(const at::Tensor& sums, const at::Tensor& weight) {
  at::Tensor moments = weight.new_empty({4, weight.numel()});
  kernels::sums_to_moments(channels_of(weight), sums.const_data_ptr<double>(), moments.data_ptr());
  return moments;
}

at::Tensor run_gradient_line(const at::Tensor& gradients, const at::Tensor& weight,
                             const at::Tensor& moments, double eps) {
  at::Tensor line = at::empty_like(gradients);
  kernels::gradient_line(channels_of(weight), gradients.const_data_ptr(), weight.const_data_ptr(),
                         moments.const_data_ptr(), eps, line.data_ptr());
  return line;
}

// The moments over all ranks: [4, C], as `sums_to_moments` lays them out.
at::Tensor share_moments(const at::Tensor& x, const at::Tensor& weight, ProcessGroup& group,
                         bool counts) {
  static const Operator to_sums("moments_to_sums", run_summing);
  static const Operator to_moments("sums_to_moments", run_averaging);
  at::Tensor sums;
  if (x.numel() > 0 && counts) {
    // The running statistics passed here only set the type of the results.
    const auto [mean, variance] =
        at::batch_norm_update_stats(x, at::empty_like(weight), at::empty_like(weight), 1);
    const std::int64_t values = x.numel() / x.size(1);
    sums =
        to_sums(mean.to(weight.dtype()), variance.to(weight.dtype()), static_cast<double>(values));
  } else {
    sums = weight.new_zeros({3, weight.numel()}, at::kDouble);
  }
  group.sum(sums);
  return to_moments(sums, weight);
}

struct Peers : torch::CustomClassHolder {
  Peers(ProcessGroup& own_group, bool own_counts) : group(own_group), counts(own_counts) {}

  ProcessGroup& group;
  bool counts;
};

// Passes its inputs on to a BatchNorm that treats the statistics as constants. Backward adds the
// missing part of the input's gradient, which follows from the gradients of the weight and bias,
// summed over the ranks.
struct ThroughStatistics : torch::autograd::Function<ThroughStatistics> {
  static variable_list forward(AutogradContext* context, const at::Tensor& x,
                               const at::Tensor& weight, const at::Tensor& bias,
                               const at::Tensor& moments, double eps, const Peers& peers) {
    context->save_for_backward({x, weight, moments});
    context->saved_data["eps"] = eps;
    context->saved_data["peers"] =
        c10::IValue::make_capsule(c10::make_intrusive<Peers>(peers.group, peers.counts));
    return {x, weight, bias};
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    gradients.resize(6);
    if (!context->needs_input_grad(0)) return gradients;
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& x = saved[0];
    const auto peers =
        c10::static_intrusive_pointer_cast<Peers>(context->saved_data["peers"].toCapsule());

    const at::Tensor sums = at::stack({gradients[1], gradients[2]});
    peers->group.sum(sums);
    if (!peers->counts) return gradients;
    static const Operator to_line("gradient_line", run_gradient_line);
    const at::Tensor line = to_line(sums, saved[1], saved[2], context->saved_data["eps"].toDouble())
                                .view({2, -1, 1, 1});
    gradients[0] = at::addcmul(line[1], x, line[0]).add_(gradients[0]).to(x.dtype());
    return gradients;
  }
};

// An all-reduce that sums over the ranks. Its gradient is an all-reduce too.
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
  const at::Tensor moments =
      share_moments(arguments.input.detach(), arguments.weight.detach(), group, counts);
  const variable_list passed =
      ThroughStatistics::apply(arguments.input, arguments.weight, arguments.bias, moments,
                               arguments.eps, Peers(group, counts));
  arguments.input = passed[0];
  arguments.weight = passed[1];
  arguments.bias = passed[2];
  arguments.mean = moments[0];
  arguments.variance = moments[1];
  return {kernel(arguments).output, moments[0], moments[2]};
}

}  // namespace keel
