#include "models/tasks/detection/networks/box_coder.h"

#include <cmath>

#include <ATen/ATen.h>

#include "runtime/device/transfer.h"

namespace keel::detection {
namespace {

constexpr double kMostGrowth = 1000.0 / 16;

struct Centred {
  explicit Centred(const at::Tensor& boxes)
      : centre((boxes.narrow(-1, 0, 2) + boxes.narrow(-1, 2, 2)) * 0.5),
        size(boxes.narrow(-1, 2, 2) - boxes.narrow(-1, 0, 2)) {}

  at::Tensor centre;
  at::Tensor size;
};

}  // namespace

BoxCoder::BoxCoder(const Options& options) : clips_(options.get_or("clip_border", true)) {
  options.supports_only("add_ctr_clamp", "false");
  options.inapplicable({"ctr_clamp", "use_box_type"});
  const std::vector<double> zeros(4, 0);
  const std::vector<double> ones(4, 1);
  const auto means = options.tuple("target_means", zeros);
  const auto stds = options.tuple("target_stds", ones, kPositive);
  if (means != zeros || stds != ones) normal_ = at::stack({at::tensor(means), at::tensor(stds)});
}

at::Tensor BoxCoder::encode(const at::Tensor& priors, const at::Tensor& boxes) const {
  const Centred from(priors.to(at::kFloat));
  const Centred to(boxes.to(at::kFloat));
  at::Tensor deltas =
      at::cat({(to.centre - from.centre) / from.size, (to.size / from.size).log_()}, -1);
  if (!normal_.defined()) return deltas;
  const at::Tensor normal = upload(normal_.to(at::kFloat), deltas.device());
  return deltas.sub_(normal[0]).div_(normal[1]);
}

at::Tensor BoxCoder::decode(const at::Tensor& priors, const at::Tensor& deltas) const {
  at::Tensor plain = deltas;
  if (normal_.defined()) {
    const at::Tensor normal = upload(normal_.to(deltas.dtype()), deltas.device());
    plain = at::addcmul(normal[0], deltas, normal[1]);
  }
  const Centred from(priors);
  const double limit = std::log(kMostGrowth);
  const at::Tensor centre = from.centre + from.size * plain.narrow(-1, 0, 2);
  const at::Tensor size = from.size * plain.narrow(-1, 2, 2).clamp(-limit, limit).exp();
  return at::cat({centre.sub(size, 0.5), centre.add(size, 0.5)}, -1);
}

at::Tensor BoxCoder::decode_within(const at::Tensor& priors, const at::Tensor& deltas,
                                   const at::Tensor& sizes) const {
  at::Tensor boxes = decode(priors, deltas);
  if (!clips_) return boxes;
  return at::minimum(boxes.clamp_min_(0), at::cat({sizes, sizes}, 1).unsqueeze(1));
}

}  // namespace keel::detection
