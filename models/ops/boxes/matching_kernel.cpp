#include "models/ops/boxes/matching_kernel.h"

#include <atomic>
#include <bit>

#include "models/ops/launch.h"

namespace keel::kernels {
namespace {

// Orders by overlap, and then prefers the earlier candidate. Positive floats order as their bits
// do.
C10_HOST_DEVICE std::uint64_t rank_of(float overlap, std::int64_t candidate) {
#ifdef __CUDA_ARCH__
  const std::uint64_t bits = __float_as_uint(overlap);
#else
  const std::uint64_t bits = std::bit_cast<std::uint32_t>(overlap);
#endif
  return bits << 32U | ~static_cast<std::uint32_t>(candidate);
}

C10_HOST_DEVICE void raise_to(std::uint64_t& best, std::uint64_t rank) {
#ifdef __CUDA_ARCH__
  if (rank > best) atomicMax(reinterpret_cast<unsigned long long*>(&best), rank);
#else
  const std::atomic_ref shared(best);
  std::uint64_t seen = shared.load(std::memory_order_relaxed);
  while (rank > seen && !shared.compare_exchange_weak(seen, rank, std::memory_order_relaxed)) {
  }
#endif
}

// One candidate, and the objects of its image.
struct Candidate {
  C10_HOST_DEVICE Candidate(const Matching& task, std::int64_t element)
      : number(element % task.candidates_each),
        box(task.candidates[element / task.candidates_each * task.image_stride + number]),
        begin(element / task.candidates_each * task.objects_each),
        end(begin + task.objects_each) {}

  std::int64_t number;
  Corners<float> box;
  std::int64_t begin;
  std::int64_t end;
};

// Gives each candidate its best object, and each object its best candidate.
struct Threshold : Matching {
  C10_HOST_DEVICE void operator()(std::int64_t element) const {
    const Candidate candidate(*this, element);
    matches[element] = usable[element] ? decide(candidate) : kExcluded;
  }

  C10_HOST_DEVICE std::int64_t decide(const Candidate& candidate) const {
    const bool ignored = rules.ignored_above > 0 && is_ignored(candidate);
    float most = -1;
    std::int64_t nearest = 0;
    for (std::int64_t i = candidate.begin; i < candidate.end; ++i) {
      if (labels[i] < 0) continue;
      if (ignored) return kExcluded;
      const float overlap = objects[i].overlap(candidate.box);
      if (overlap > 0) raise_to(best[i], rank_of(overlap, candidate.number));
      if (overlap <= most) continue;
      most = overlap;
      nearest = i - candidate.begin;
    }
    if (most < 0) return kBackground;
    if (most >= rules.positive_from) return nearest;
    return most >= rules.background_from && most < rules.background_below ? kBackground
                                                                          : kUndecided;
  }

  C10_HOST_DEVICE bool is_ignored(const Candidate& candidate) const {
    for (std::int64_t i = candidate.begin; i < candidate.end; ++i) {
      if (labels[i] != kIgnoredRegion) continue;
      const float whole = rules.share_of_region ? objects[i].area() : candidate.box.area();
      const float share = objects[i].intersection(candidate.box) / std::max(whole, 1e-6F);
      if (share > rules.ignored_above) return true;
    }
    return false;
  }
};

// If several objects claim a candidate, the last one gets it.
struct Claim : Matching {
  C10_HOST_DEVICE void operator()(std::int64_t element) const {
    if (matches[element] == kExcluded) return;
    const Candidate candidate(*this, element);
    const unsigned unheeded_bits = rules.claims_ties ? 32 : 0;
    for (std::int64_t i = candidate.begin; i < candidate.end; ++i) {
      if (labels[i] < 0) continue;
      const float overlap = objects[i].overlap(candidate.box);
      if (overlap > 0 && overlap >= rules.claim_from &&
          (rank_of(overlap, candidate.number) ^ best[i]) >> unheeded_bits == 0) {
        matches[element] = i - candidate.begin;
      }
    }
  }
};

}  // namespace

void match(c10::Device device, const Matching& task) {
  const std::int64_t count = task.images * task.candidates_each;
  launch(device, count, 1024, Threshold{task});
  if (task.rules.claim_from <= 1) launch(device, count, 1024, Claim{task});
}

}  // namespace keel::kernels
