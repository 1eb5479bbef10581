// Operators on whole batches of boxes, each (left, top, right, bottom). The shapes of their results
// do not depend on the data, so the host never waits for a device.
#pragma once

#include <cstdint>
#include <tuple>

#include <ATen/core/Tensor.h>

#include "models/ops/boxes/matching_kernel.h"
#include "models/ops/boxes/suppression_kernel.h"

namespace keel {

/// The match [N, A] of each of the `candidates` [N, A, 4] that is `usable` [N, A], among the
/// `objects` [N, G, 4] with their `labels` [N, G]. It never holds the A x G overlaps.
at::Tensor match_boxes(const at::Tensor& candidates, const at::Tensor& usable,
                       const at::Tensor& objects, const at::Tensor& labels,
                       const MatchingRules& rules);

/// Non-maximum suppression of `boxes` [N, M, 4] that are sorted best first, within their `groups`
/// [N, M]. A negative group marks the end of an image's boxes. Returns the places [N, limit] of the
/// first boxes that are kept, and -1 after the last.
at::Tensor suppress_overlaps(const at::Tensor& boxes, const at::Tensor& groups, double threshold,
                             std::int64_t limit);

/// Like `suppress_overlaps`, but lowers the `scores` [N, M] of overlapping boxes, as in Bodla et
/// al., 2017, "Soft-NMS: Improving Object Detection with One Line of Code". It also returns the
/// kept boxes' new scores.
std::tuple<at::Tensor, at::Tensor> suppress_softly(const at::Tensor& boxes,
                                                   const at::Tensor& scores,
                                                   const at::Tensor& groups,
                                                   const kernels::Softening& rules,
                                                   std::int64_t limit);

/// The Hungarian matching of least total cost, for `costs` [N, G, A] between objects and
/// candidates. Only the objects that are `is_real` [N, G] take part. Returns each candidate's
/// object [N, A], or kBackground.
at::Tensor match_one_to_one(const at::Tensor& costs, const at::Tensor& is_real);

/// Like `suppress_overlaps`, for cuboids [N, M, 7] as cuboid.h lays them out, seen from above.
at::Tensor suppress_cuboids(const at::Tensor& boxes, const at::Tensor& groups, double threshold,
                            std::int64_t limit);

/// [M, K, 2] float64: the intersection over union of each of the cuboids `first` [M, 7] with each
/// of `second` [K, 7], seen from above and then in space.
at::Tensor cuboid_overlaps(const at::Tensor& first, const at::Tensor& second);

/// The places of the `most` largest of each image's `values` [N, A], or of all if there are fewer.
/// They are in no order.
at::Tensor places_of_largest(const at::Tensor& values, std::int64_t most);

/// The entries of `values` [N, A, ...] at `places` [N, K] of each image.
at::Tensor take_each(const at::Tensor& values, const at::Tensor& places);

}  // namespace keel
