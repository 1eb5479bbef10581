#include "models/losses/cross_entropy.h"

#include <ATen/ATen.h>

#include "runtime/device/transfer.h"

namespace keel {

CrossEntropy::CrossEntropy(const Options& options, std::int64_t classes)
    : is_weighted_(options.has("class_weight")),
      class_weights_(at::tensor(
          options.tuple("class_weight", std::vector<double>(classes, 1), kNonNegative))) {}

at::Tensor CrossEntropy::class_weights(const at::TensorOptions& like) const {
  return upload(class_weights_.to(like.dtype()), like.device());
}

at::Tensor CrossEntropy::softmax(const at::Tensor& logits, const at::Tensor& targets,
                                 double smoothing) const {
  return at::cross_entropy_loss(logits, targets,
                                is_weighted_ ? class_weights(logits.options()) : at::Tensor(),
                                at::Reduction::None, /*ignore_index=*/-100, smoothing);
}

at::Tensor CrossEntropy::sigmoid(const at::Tensor& logits, const at::Tensor& targets) const {
  std::vector<std::int64_t> shape(logits.dim() - 1, 1);
  shape[0] = -1;
  return at::binary_cross_entropy_with_logits(
      logits, targets, {},
      is_weighted_ ? class_weights(logits.options()).view(shape) : at::Tensor(),
      at::Reduction::None);
}

}  // namespace keel
