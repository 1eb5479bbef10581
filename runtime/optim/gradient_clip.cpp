#include "runtime/optim/gradient_clip.h"

#include <limits>

#include "runtime/config/writer.h"

namespace keel {

GradientClip::GradientClip(const Options& wrapper) {
  if (!wrapper.has("clip_grad")) return;
  const Options options = wrapper.section("clip_grad");
  options.inapplicable({"foreach", "error_if_nonfinite"});
  if (options.one_of("type", {"norm", "value"}) == "value") {
    max_value_ = options.get<double>("clip_value", kPositive);
    return;
  }
  max_norm_ = options.get<double>("max_norm", kPositive);
  const Node* type = options.take("norm_type");
  const std::string spelling = type ? to_inline_yaml(*type) : "";
  norm_type_ = spelling == "inf" || spelling == ".inf"
                   ? std::numeric_limits<double>::infinity()
                   : options.get_or("norm_type", 2.0, kPositive);
}

void GradientClip::apply(const Parameters& parameters, const at::Tensor& norm,
                         const at::Tensor& blocked) const {
  const at::Tensor& gradients = parameters.gradients();
  if (max_value_) {
    const at::Tensor bound = gradients.new_full({}, *max_value_).masked_fill_(blocked, INFINITY);
    gradients.clamp_(-bound, bound);
  }
  if (!max_norm_) return;
  // The epsilon is torch.nn.utils.clip_grad_norm_'s.
  gradients.mul_((*max_norm_ / (norm + 1e-6)).clamp_max_(1).masked_fill_(blocked, 1));
}

}  // namespace keel
