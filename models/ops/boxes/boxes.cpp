#include "models/ops/boxes/boxes.h"

#include <ATen/ATen.h>

#include "models/ops/boxes/suppression_kernel.h"
#include "models/ops/operator.h"

namespace keel {
namespace {

const kernels::Corners<float>* corners(const at::Tensor& boxes) {
  return static_cast<const kernels::Corners<float>*>(boxes.const_data_ptr());
}

// Whether `boxes` has a box for each entry of `list`.
bool go_together(const at::Tensor& boxes, const at::Tensor& list, std::int64_t width = 4) {
  return list.dim() == 2 && boxes.sizes() == at::IntArrayRef{list.size(0), list.size(1), width};
}

at::Tensor run_matching(const at::Tensor& candidates, const at::Tensor& usable,
                        const at::Tensor& objects, const at::Tensor& labels,
                        at::ArrayRef<double> limits, bool claims_ties, bool share_of_region) {
  const auto limit = [&](std::size_t i) { return static_cast<float>(limits.at(i)); };
  const at::Tensor best = at::zeros_like(labels);
  at::Tensor matches = labels.new_empty(usable.sizes());
  kernels::match(labels.device(),
                 {{limit(0), limit(1), limit(2), limit(3), claims_ties, limit(4), share_of_region},
                  usable.size(0),
                  usable.size(1),
                  labels.size(1),
                  corners(candidates),
                  candidates.size(0) == 1 ? 0 : usable.size(1),
                  usable.const_data_ptr<bool>(),
                  corners(objects),
                  labels.const_data_ptr<std::int64_t>(),
                  static_cast<std::uint64_t*>(best.data_ptr()),
                  matches.data_ptr<std::int64_t>()});
  return matches;
}

template <class Box>
at::Tensor run_suppression(const at::Tensor& boxes, const at::Tensor& groups, double threshold,
                           std::int64_t limit) {
  at::Tensor kept = groups.new_full({groups.size(0), limit}, -1);
  kernels::suppress<Box>(boxes.device(),
                         {groups.size(0), groups.size(1), limit, static_cast<float>(threshold),
                          static_cast<const Box*>(boxes.const_data_ptr()),
                          groups.const_data_ptr<std::int64_t>(), kept.data_ptr<std::int64_t>()});
  return kept;
}

at::Tensor run_overlaps(const at::Tensor& first, const at::Tensor& second) {
  at::Tensor overlaps = first.new_empty({first.size(0), second.size(0), 2});
  kernels::overlap_cuboids(first.device(), first.size(0), second.size(0),
                           static_cast<const kernels::Cuboid<double>*>(first.const_data_ptr()),
                           static_cast<const kernels::Cuboid<double>*>(second.const_data_ptr()),
                           overlaps.data_ptr<double>());
  return overlaps;
}

at::Tensor as_floats(const at::Tensor& boxes) { return boxes.detach().to(at::kFloat).contiguous(); }

}  // namespace

at::Tensor match_boxes(const at::Tensor& candidates, const at::Tensor& usable,
                       const at::Tensor& objects, const at::Tensor& labels,
                       const MatchingRules& rules) {
  static const Operator run("match_boxes", run_matching);
  TORCH_CHECK(go_together(candidates, usable) && go_together(objects, labels) &&
                  usable.size(0) == labels.size(0),
              "cannot match ", candidates.sizes(), " with ", objects.sizes());
  const std::array<double, 5> limits{rules.positive_from, rules.background_from,
                                     rules.background_below, rules.claim_from, rules.ignored_above};
  const bool shared = candidates.stride(0) == 0;
  return run(as_floats(shared ? candidates.slice(0, 0, 1) : candidates), usable.contiguous(),
             as_floats(objects), labels.contiguous(), limits, rules.claims_ties,
             rules.share_of_region);
}

at::Tensor suppress_overlaps(const at::Tensor& boxes, const at::Tensor& groups, double threshold,
                             std::int64_t limit) {
  static const Operator run("suppress_overlaps", run_suppression<kernels::Corners<float>>);
  TORCH_CHECK(go_together(boxes, groups), boxes.sizes(), " are not the boxes of ", groups.sizes());
  return run(as_floats(boxes), groups.contiguous(), threshold, limit);
}

at::Tensor suppress_cuboids(const at::Tensor& boxes, const at::Tensor& groups, double threshold,
                            std::int64_t limit) {
  static const Operator run("suppress_cuboids", run_suppression<kernels::Cuboid<float>>);
  TORCH_CHECK(go_together(boxes, groups, 7), boxes.sizes(), " are not the boxes of ",
              groups.sizes());
  return run(as_floats(boxes), groups.contiguous(), threshold, limit);
}

at::Tensor cuboid_overlaps(const at::Tensor& first, const at::Tensor& second) {
  static const Operator run("cuboid_overlaps", run_overlaps);
  TORCH_CHECK(first.dim() == 2 && second.dim() == 2 && first.size(1) == 7 && second.size(1) == 7,
              first.sizes(), " and ", second.sizes(), " are not lists of cuboids");
  return run(first.detach().to(at::kDouble).contiguous(),
             second.detach().to(at::kDouble).contiguous());
}

at::Tensor take_each(const at::Tensor& values, const at::Tensor& places) {
  std::vector<std::int64_t> shape = values.sizes().vec();
  shape[1] = places.size(1);
  at::Tensor index = places;
  while (index.dim() < values.dim()) index = index.unsqueeze(-1);
  return values.gather(1, index.expand(shape));
}

}  // namespace keel
