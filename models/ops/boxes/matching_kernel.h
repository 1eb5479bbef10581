#pragma once

#include <cstdint>

#include <c10/core/Device.h>

#include "models/ops/boxes/box.h"

namespace keel {

/// A candidate's match is the number of an object, or one of these.
inline constexpr std::int64_t kBackground = -1;
/// It overlaps an object too much for background, and too little to be taught it.
inline constexpr std::int64_t kUndecided = -2;
/// It takes no part.
inline constexpr std::int64_t kExcluded = -3;

/// An object's label is its class, or one of these.
inline constexpr std::int64_t kNoObject = -1;
inline constexpr std::int64_t kIgnoredRegion = -2;

/// How candidate boxes are matched with objects, by their intersection over union.
struct MatchingRules {
  float positive_from;
  float background_from;
  float background_below;
  /// Each object also claims its best candidate, if that reaches this. Above 1 none does.
  float claim_from;
  /// Whether it claims all that tie for best, or only the first.
  bool claims_ties;
  /// If positive, a candidate is excluded when more than this share of it lies in an ignored
  /// region.
  float ignored_above;
  /// Whether that is a share of the region instead.
  bool share_of_region;

  /// Below this overlap, no candidate is ever matched with an object.
  float least_overlap() const { return claim_from < positive_from ? claim_from : positive_from; }
};

}  // namespace keel

namespace keel::kernels {

struct Matching {
  MatchingRules rules;
  std::int64_t images;
  std::int64_t candidates_each;
  std::int64_t objects_each;
  const Corners<float>* candidates;
  /// From one image's candidates to the next's: 0 if all have the same.
  std::int64_t image_stride;
  const bool* usable;
  const Corners<float>* objects;
  const std::int64_t* labels;
  /// Scratch space of a zero for each object.
  std::uint64_t* best;
  std::int64_t* matches;
};

void match(c10::Device device, const Matching& task);

}  // namespace keel::kernels
