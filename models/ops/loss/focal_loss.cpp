#include "models/ops/loss/focal_loss.h"

#include <ATen/ATen.h>
#include <ATen/OpMathType.h>
#include <ATen/Parallel.h>
#include <torch/csrc/autograd/custom_function.h>

#include "models/ops/loss/focal_loss_kernel.h"
#include "models/ops/loss/losses_simd.h"
#include "models/ops/operator.h"
#include "runtime/core/timeline.h"

namespace keel {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

std::tuple<at::Tensor, at::Tensor> run_focal_loss(const at::Tensor& logits,
                                                  const at::Tensor& labels,
                                                  const at::Tensor& weights, double alpha,
                                                  double gamma) {
  const bool takes_simd = logits.is_cpu() && weights.scalar_type() == at::kFloat;
  const at::Tensor own = takes_simd ? logits.to(at::kFloat) : logits;
  const std::int64_t rows = logits.size(0);
  const at::Tensor sums =
      weights.new_empty({takes_simd ? rows : divide_up(logits.numel(), kernels::kLogitsPerSum)});
  const at::Tensor gradients = weights.new_empty(logits.sizes());
  const kernels::FocalLoss task{own.scalar_type(),
                                rows,
                                logits.size(1),
                                alpha,
                                gamma,
                                own.const_data_ptr(),
                                labels.const_data_ptr<std::int64_t>(),
                                weights.const_data_ptr(),
                                sums.data_ptr(),
                                gradients.data_ptr()};
  if (takes_simd) {
    at::parallel_for(0, rows, 256, std::bind_front(losses_simd::focal_loss, task));
  } else {
    kernels::focal_loss(logits.device(), task);
  }
  return {sums.sum(), gradients};
}

struct FocalLoss : torch::autograd::Function<FocalLoss> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& logits,
                            const at::Tensor& labels, const at::Tensor& weights, double alpha,
                            double gamma) {
    static const Operator run("focal_loss", run_focal_loss);
    const auto [loss, gradients] = run(logits, labels, weights, alpha, gamma);
    context->save_for_backward({gradients});
    return loss;
  }

  static variable_list backward(AutogradContext* context, variable_list outputs) {
    return {context->get_saved_variables()[0] * outputs[0], {}, {}, {}, {}};
  }
};

}  // namespace

at::Tensor focal_loss(const at::Tensor& logits, const at::Tensor& labels, const at::Tensor& weights,
                      double alpha, double gamma) {
  TORCH_CHECK(
      logits.dim() == 2 && labels.numel() == logits.size(0) && weights.numel() == logits.size(0),
      "logits of ", logits.sizes(), " do not go with labels of ", labels.sizes());
  return FocalLoss::apply(logits.contiguous(), labels.contiguous(),
                          weights.to(at::toOpMathType(logits.scalar_type())).contiguous(), alpha,
                          gamma);
}

}  // namespace keel
