#include "models/tasks/detection/networks/dense/centerness_head.h"

#include "models/ops/boxes/measures.h"

namespace keel::detection {

CenternessHead::CenternessHead(const Options& options, const Context& context,
                               const Defaults& defaults, std::string_view init, FixedParts fixed)
    : ScaledTowersHead(options, context, defaults, init, std::move(fixed)),
      centerness_loss_(context.registry.build<ScoreLoss>(
          Defaults("loss_centerness: {type: CrossEntropyLoss, use_sigmoid: true}")
              .section(options, "loss_centerness"),
          {})) {}

at::Tensor CenternessHead::wanted_centerness(const Output& output, const Targets& targets) {
  const at::Tensor distances =
      distances_to_sides(centres_of(targets.priors.to(output.deltas.dtype())), targets.boxes);
  const at::Tensor nearer = at::minimum(top_left(distances), bottom_right(distances));
  const at::Tensor farther = at::maximum(top_left(distances), bottom_right(distances));
  // An IoU assigner may match a prior with an object that does not contain the prior's centre.
  return area_of(nearer.clamp_min(0) / farther)
      .squeeze(2)
      .sqrt_()
      .masked_fill_(~targets.is_object, 0);
}

at::Tensor CenternessHead::centerness_loss(const Output& output, const Targets& targets,
                                           const at::Tensor& wanted,
                                           const at::Tensor& count) const {
  return (*centerness_loss_)(targets.sampled.take(output.quality), wanted, targets.is_object,
                             count);
}

}  // namespace keel::detection
