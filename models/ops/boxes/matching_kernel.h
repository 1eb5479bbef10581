#pragma once

#include <cstdint>

#include <c10/core/Device.h>

#include "models/ops/boxes/box.h"

namespace keel {

/// A candidate's match is the number of an object, or one of these.
inline constexpr std::int64_t kBackground = -1;
/// The candidate overlaps an object too much to be background, and too little to be a positive.
inline constexpr std::int64_t kUndecided = -2;
/// The candidate takes no part in matching.
inline constexpr std::int64_t kExcluded = -3;

/// An object's label is its class, or one of these.
inline constexpr std::int64_t kNoObject = -1;
inline constexpr std::int64_t kIgnoredRegion = -2;

/// How candidate boxes are matched with objects, by their intersection over union.
struct MatchingRules {
  float positive_from;
  float background_from;
  float background_below;
  /// Each object also claims its best candidate, if their IoU reaches this. Above 1, no object
  /// claims.
  float claim_from;
  /// Whether an object claims all candidates that tie for best, or only the first.
  bool claims_ties;
  /// If positive, a candidate is excluded when more than this share of it lies in an ignored
  /// region.
  float ignored_above;
  /// Whether `ignored_above` is a share of the region, and not of the candidate.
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
  /// The stride from one image's candidates to the next's: 0 if all images share their candidates.
  std::int64_t image_stride;
  const bool* usable;
  const Corners<float>* objects;
  const std::int64_t* labels;
  /// Scratch space with an entry for each object, zeroed beforehand.
  std::uint64_t* best;
  std::int64_t* matches;
};

void match(c10::Device device, const Matching& task);

}  // namespace keel::kernels
