#include "models/ops/loss/pixel_entropy.h"

#include <ATen/ATen.h>
#include <ATen/OpMathType.h>
#include <ATen/Parallel.h>
#include <torch/csrc/autograd/custom_function.h>

#include "models/ops/loss/losses_simd.h"
#include "models/ops/operator.h"
#include "models/ops/resize/resample.h"

namespace keel {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// `logits` is [N, H, w, C].
std::tuple<at::Tensor, at::Tensor> run_pixel_entropy(const at::Tensor& logits,
                                                     const at::Tensor& labels,
                                                     const at::Tensor& class_weights,
                                                     bool align_corners) {
  const std::int64_t rows = logits.size(0) * logits.size(1);
  const at::Tensor sums = logits.new_zeros({2, rows * logits.size(2)});
  const at::Tensor gradients = logits.new_zeros(logits.sizes());
  const kernels::Axis axis{linear_rule(align_corners), logits.size(2), labels.size(2)};
  const kernels::PixelEntropy task{logits.scalar_type(),
                                   axis,
                                   rows,
                                   logits.size(3),
                                   logits.const_data_ptr(),
                                   labels.const_data_ptr<std::uint8_t>(),
                                   class_weights.const_data_ptr(),
                                   sums.data_ptr(),
                                   gradients.data_ptr()};
  if (logits.is_cpu() && logits.scalar_type() == at::kFloat) {
    at::parallel_for(0, rows, 1, std::bind_front(losses_simd::pixel_entropy, task));
  } else {
    kernels::pixel_entropy(logits.device(), task);
  }
  return {sums.sum(1), gradients};
}

struct FusedPixelEntropy : torch::autograd::Function<FusedPixelEntropy> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& logits,
                            const at::Tensor& labels, const at::Tensor& class_weights,
                            bool align_corners) {
    static const Operator run("pixel_entropy", run_pixel_entropy);
    const auto [sums, gradients] = run(logits, labels, class_weights, align_corners);
    context->save_for_backward({gradients});
    return sums;
  }

  static variable_list backward(AutogradContext* context, variable_list outputs) {
    return {context->get_saved_variables()[0] * outputs[0][0], {}, {}, {}};
  }
};

}  // namespace

PixelEntropySums pixel_entropy_plain(const PixelEntropyArguments& arguments) {
  constexpr std::int64_t kLeftOut = -1;
  const auto& [coarse, bytes, class_weights, align_corners] = arguments;
  const auto dtype = at::toOpMathType(coarse.scalar_type());
  const at::Tensor logits =
      resize_bilinear(coarse.to(dtype), map_size(bytes), align_corners, false);
  at::Tensor labels = bytes.to(at::kLong);
  labels = labels.masked_fill(labels >= logits.size(1), kLeftOut);
  return {
      at::cross_entropy_loss(logits, labels, class_weights.to(dtype), at::Reduction::None, kLeftOut)
          .sum(),
      (logits.argmax(1) == labels).sum(dtype)};
}

PixelEntropySums pixel_entropy_fused(const PixelEntropyArguments& arguments) {
  const auto& [logits, labels, class_weights, align_corners] = arguments;
  TORCH_CHECK(logits.dim() == 4 && labels.dim() == 3 && labels.size(0) == logits.size(0) &&
                  class_weights.numel() == logits.size(1) &&
                  logits.size(1) <= kernels::kMaxPixelClasses,
              "logits of ", logits.sizes(), " do not go with labels of ", labels.sizes());
  const auto dtype = at::toOpMathType(logits.scalar_type());
  const at::Tensor rows = resample_axis(logits.to(dtype).permute({0, 2, 3, 1}), 1, labels.size(1),
                                        linear_rule(align_corners));
  const at::Tensor sums = FusedPixelEntropy::apply(
      rows.contiguous(), labels.contiguous(), class_weights.to(dtype).contiguous(), align_corners);
  return {sums[0], sums[1].detach()};
}

}  // namespace keel
