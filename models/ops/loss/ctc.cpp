#include "models/ops/loss/ctc.h"

#include <ATen/ATen.h>
#include <ATen/OpMathType.h>
#include <torch/csrc/autograd/custom_function.h>

#include "models/ops/loss/ctc_kernel.h"
#include "models/ops/operator.h"

namespace keel {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

std::tuple<at::Tensor, at::Tensor> run_ctc(const at::Tensor& scores, const at::Tensor& labels,
                                           const at::Tensor& lengths, std::int64_t blank) {
  const at::Tensor paths =
      scores.new_empty({scores.size(0), scores.size(1) + 1, 2 * labels.size(1) + 1});
  const at::Tensor losses = scores.new_empty({scores.size(0)});
  const at::Tensor gradients = scores.new_zeros(scores.sizes());
  kernels::ctc(scores.device(),
               {scores.scalar_type(), scores.size(0), scores.size(1), scores.size(2),
                labels.size(1), blank, scores.const_data_ptr(),
                labels.const_data_ptr<std::int64_t>(), lengths.const_data_ptr<std::int64_t>(),
                paths.data_ptr(), losses.data_ptr(), gradients.data_ptr()});
  return {losses, gradients};
}

struct CtcLoss : torch::autograd::Function<CtcLoss> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& scores,
                            const at::Tensor& labels, const at::Tensor& lengths,
                            std::int64_t blank) {
    static const Operator run("ctc", run_ctc);
    const auto [losses, gradients] = run(scores, labels, lengths, blank);
    context->save_for_backward({gradients});
    return losses;
  }

  static variable_list backward(AutogradContext* context, variable_list outputs) {
    return {context->get_saved_variables()[0] * outputs[0].reshape({-1, 1, 1}), {}, {}, {}};
  }
};

}  // namespace

at::Tensor ctc_loss(const at::Tensor& logits, const at::Tensor& labels, const at::Tensor& lengths,
                    std::int64_t blank) {
  TORCH_CHECK(logits.dim() == 3 && labels.dim() == 2 && labels.size(0) == logits.size(0) &&
                  lengths.numel() == logits.size(0) && blank >= 0 && blank < logits.size(2),
              "logits of ", logits.sizes(), " do not go with labels of ", labels.sizes());
  const at::Tensor scores = logits.to(at::toOpMathType(logits.scalar_type())).log_softmax(2);
  return CtcLoss::apply(scores.contiguous(), labels.contiguous(), lengths.contiguous(), blank);
}

at::Tensor pad_labels(const std::vector<at::Tensor>& labels) {
  return at::pad_sequence(labels, /*batch_first=*/true, -1);
}

std::int64_t ctc_frames_needed(std::span<const std::int64_t> label) {
  std::int64_t frames = std::ssize(label);
  for (std::size_t i = 1; i < label.size(); ++i) frames += label[i] == label[i - 1];
  return frames;
}

}  // namespace keel
