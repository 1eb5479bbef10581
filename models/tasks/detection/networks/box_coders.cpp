#include <cmath>

#include <ATen/ATen.h>

#include "models/ops/boxes/measures.h"
#include "models/tasks/detection/networks/box_coder.h"
#include "runtime/device/transfer.h"

namespace keel::detection {
namespace {

// The shift of the prior's centre, and the logarithms of its growth, as in R-CNN.
class DeltaXywhCoder final : public BoxCoder {
 public:
  explicit DeltaXywhCoder(const Options& options) : BoxCoder(options) {
    options.supports_only("add_ctr_clamp", "false");
    options.inapplicable({"ctr_clamp"});
    const std::vector<double> zeros(4, 0);
    const std::vector<double> ones(4, 1);
    const auto means = options.tuple("target_means", zeros);
    const auto stds = options.tuple("target_stds", ones, kPositive);
    if (means != zeros || stds != ones) normal_ = at::stack({at::tensor(means), at::tensor(stds)});
  }

  // Upstream encodes in float32, whatever the model's precision.
  at::Tensor encode(const at::Tensor& priors, const at::Tensor& boxes) const override {
    const at::Tensor from = priors.to(at::kFloat);
    const at::Tensor to = boxes.to(at::kFloat);
    const at::Tensor sides = sides_of(from);
    at::Tensor deltas =
        at::cat({(centres_of(to) - centres_of(from)) / sides, (sides_of(to) / sides).log_()}, -1);
    if (!normal_.defined()) return deltas;
    const at::Tensor normal = upload(normal_.to(at::kFloat), deltas.device());
    return deltas.sub_(normal[0]).div_(normal[1]);
  }

  at::Tensor decode(const at::Tensor& priors, const at::Tensor& deltas) const override {
    at::Tensor plain = deltas;
    if (normal_.defined()) {
      const at::Tensor normal = upload(normal_.to(deltas.dtype()), deltas.device());
      plain = at::addcmul(normal[0], deltas, normal[1]);
    }
    const double limit = std::log(kMostGrowth);
    const at::Tensor sides = sides_of(priors);
    const at::Tensor centre = centres_of(priors) + sides * plain.narrow(-1, 0, 2);
    const at::Tensor size = sides * plain.narrow(-1, 2, 2).clamp(-limit, limit).exp();
    return at::cat({centre.sub(size, 0.5), centre.add(size, 0.5)}, -1);
  }

 private:
  static constexpr double kMostGrowth = 1000.0 / 16;

  // [2, 4]: the means and standard deviations, or undefined if they are 0 and 1.
  at::Tensor normal_;
};

// The distances from the prior's centre to the box's left, top, right and bottom.
class DistancePointCoder final : public BoxCoder {
 public:
  using BoxCoder::BoxCoder;

  at::Tensor encode(const at::Tensor& priors, const at::Tensor& boxes) const override {
    return distances_to_sides(centres_of(priors), boxes);
  }

  at::Tensor decode(const at::Tensor& priors, const at::Tensor& deltas) const override {
    const at::Tensor centres = centres_of(priors);
    return at::cat({centres - top_left(deltas), centres + bottom_right(deltas)}, -1);
  }
};

}  // namespace

BoxCoder::BoxCoder(const Options& options) : clips_(options.get_or("clip_border", true)) {
  options.inapplicable({"use_box_type"});
}

at::Tensor BoxCoder::decode_within(const at::Tensor& priors, const at::Tensor& deltas,
                                   const at::Tensor& sizes) const {
  at::Tensor boxes = decode(priors, deltas);
  if (!clips_) return boxes;
  return at::minimum(boxes.clamp_min_(0), at::cat({sizes, sizes}, 1).unsqueeze(1));
}

void register_box_coders(Registry& registry) {
  registry.add<BoxCoder, DeltaXywhCoder>("mmdet.DeltaXYWHBBoxCoder");
  registry.add<BoxCoder, DistancePointCoder>("mmdet.DistancePointBBoxCoder");
}

}  // namespace keel::detection
