#include "models/ops/loss/focal_loss_kernel.h"

#include <algorithm>
#include <cmath>

#include "models/ops/launch.h"

namespace keel::kernels {
namespace {

template <class T>
struct Focal : FocalLoss {
  using Real = Wide<T>;

  C10_HOST_DEVICE void operator()(std::int64_t element) const {
    const std::int64_t begin = element * kLogitsPerSum;
    const std::int64_t end = std::min(begin + kLogitsPerSum, rows * classes);
    const auto power = static_cast<Real>(gamma);
    const auto of_object = static_cast<Real>(alpha);
    std::int64_t row = begin / classes;
    std::int64_t column = begin % classes;
    Real sum = 0;
    for (std::int64_t i = begin; i < end; ++i) {
      const bool is_object = labels[row] == column;
      const Real sign = is_object ? -1 : 1;
      // With z the logit of the wrong answer, the loss is sigmoid(z)^gamma * softplus(z).
      const Real z = sign * static_cast<Real>(static_cast<const T*>(logits)[i]);
      const Real small = std::exp(-std::abs(z));
      const Real larger = 1 / (1 + small);
      const Real wrong = z > 0 ? larger : small * larger;
      const Real right = z > 0 ? small * larger : larger;
      const Real entropy = (z > 0 ? z : 0) + std::log1p(small);
      const Real weight = static_cast<const Real*>(row_weights)[row] *
                          (is_object ? of_object : 1 - of_object) *
                          (power == 2 ? wrong * wrong : std::pow(wrong, power));
      sum += weight * entropy;
      static_cast<Real*>(gradients)[i] = sign * weight * (wrong + power * right * entropy);
      if (++column == classes) {
        column = 0;
        ++row;
      }
    }
    static_cast<Real*>(sums)[element] = sum;
  }
};

}  // namespace

void focal_loss(c10::Device device, const FocalLoss& task) {
  const std::int64_t sums = (task.rows * task.classes + kLogitsPerSum - 1) / kLogitsPerSum;
  with_type(task.dtype, [&](auto zero) { launch(device, sums, 512, Focal<decltype(zero)>{task}); });
}

}  // namespace keel::kernels
