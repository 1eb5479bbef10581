#include "models/ops/boxes/boxes.h"

#include <ATen/ATen.h>

#include "models/ops/boxes/hungarian_kernel.h"
#include "models/ops/operator.h"
#include "runtime/model/tracing.h"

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

std::tuple<at::Tensor, at::Tensor> run_soft_suppression(
    const at::Tensor& boxes, const at::Tensor& scores, const at::Tensor& groups,
    std::int64_t method, at::ArrayRef<double> numbers, std::int64_t limit) {
  const at::Tensor lowered = scores.clone();
  const at::Tensor kept = groups.new_full({groups.size(0), limit}, -1);
  const at::Tensor kept_scores = scores.new_zeros(kept.sizes());
  kernels::suppress_softly(boxes.device(),
                           {{static_cast<kernels::Softening::Method>(method), numbers.at(0),
                             numbers.at(1), numbers.at(2)},
                            groups.size(0),
                            groups.size(1),
                            limit,
                            static_cast<const kernels::Corners<double>*>(boxes.const_data_ptr()),
                            groups.const_data_ptr<std::int64_t>(),
                            lowered.data_ptr<double>(),
                            kept.data_ptr<std::int64_t>(),
                            kept_scores.data_ptr<double>()});
  return {kept, kept_scores};
}

at::Tensor run_one_to_one(const at::Tensor& costs, const at::Tensor& is_real) {
  using kernels::OneToOne;
  const std::int64_t room = costs.size(0) * std::max(costs.size(1), costs.size(2));
  const at::Tensor reals = costs.new_empty({OneToOne::kRealsEach * room});
  const at::Tensor wholes = costs.new_empty({OneToOne::kWholesEach * room}, at::kLong);
  at::Tensor matches = wholes.new_full({costs.size(0), costs.size(2)}, kBackground);
  kernels::match_one_to_one(
      costs.device(), {costs.size(0), costs.size(1), costs.size(2), costs.const_data_ptr<double>(),
                       is_real.const_data_ptr<bool>(), reals.data_ptr<double>(),
                       wholes.data_ptr<std::int64_t>(), matches.data_ptr<std::int64_t>()});
  return matches;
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

at::Tensor as_doubles(const at::Tensor& values) {
  return values.detach().to(at::kDouble).contiguous();
}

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

std::tuple<at::Tensor, at::Tensor> suppress_softly(const at::Tensor& boxes,
                                                   const at::Tensor& scores,
                                                   const at::Tensor& groups,
                                                   const kernels::Softening& rules,
                                                   std::int64_t limit) {
  static const Operator run("suppress_softly", run_soft_suppression);
  TORCH_CHECK(go_together(boxes, groups) && go_together(boxes, scores), boxes.sizes(),
              " are not the boxes of ", groups.sizes());
  const auto [kept, lowered] =
      run(as_doubles(boxes), as_doubles(scores), groups.contiguous(),
          static_cast<std::int64_t>(rules.method),
          std::array{rules.threshold, rules.sigma, rules.least_score}, limit);
  return {kept, lowered.to(scores.dtype())};
}

at::Tensor match_one_to_one(const at::Tensor& costs, const at::Tensor& is_real) {
  static const Operator run("match_one_to_one", run_one_to_one);
  TORCH_CHECK(costs.dim() == 3 && costs.sizes().slice(0, 2) == is_real.sizes(), costs.sizes(),
              " are not the costs of ", is_real.sizes());
  // The search needs finite costs. A step whose costs are not has a loss that the guards catch.
  constexpr double kGreatest = 1e30;
  return run(as_doubles(costs).nan_to_num(kGreatest).clamp_(-kGreatest, kGreatest),
             is_real.contiguous());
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
  return run(as_doubles(first), as_doubles(second));
}

at::Tensor places_of_largest(const at::Tensor& values, std::int64_t most) {
  return trace_as("keel::places_of_largest", {values, most}, [&] {
    return std::get<1>(values.topk(std::min(most, values.size(1)), 1, true, /*sorted=*/false));
  });
}

at::Tensor take_each(const at::Tensor& values, const at::Tensor& places) {
  std::vector<std::int64_t> shape = values.sizes().vec();
  shape[1] = places.size(1);
  at::Tensor index = places;
  while (index.dim() < values.dim()) index = index.unsqueeze(-1);
  return values.gather(1, index.expand(shape));
}

}  // namespace keel
