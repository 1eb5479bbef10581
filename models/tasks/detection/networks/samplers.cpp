#include <ATen/ATen.h>

#include "models/ops/random/priorities.h"
#include "models/tasks/detection/networks/targets.h"

namespace keel::detection {
namespace {

// The number of true entries in [N, S], where each image counts as having at least one.
at::Tensor total(const at::Tensor& counted) { return counted.sum(1).clamp_min_(1).sum(); }

class PseudoSampler final : public Sampler {
 public:
  explicit PseudoSampler(const Options& /*options*/) {}

  SampledCandidates choose(const at::Tensor& matches, RandomKey /*key*/) const override {
    return {{}, matches};
  }
  at::Tensor normalizer(const at::Tensor& matches) const override { return total(matches.ge(0)); }
};

// Samples positives up to `pos_fraction` of `num`, and fills the rest with background.
class RandomSampler final : public Sampler {
 public:
  RandomSampler(const Options& options, const Context& context)
      : size_(options.get<std::int64_t>("num", {1, 1e6})),
        most_objects_(static_cast<std::int64_t>(static_cast<double>(size_) *
                                                options.get<double>("pos_fraction", kFraction))),
        background_per_object_(options.get_or("neg_pos_ub", -1.0, {-1, 1e6})),
        adds_objects_(options.get_or("add_gt_as_proposals", context.for_proposals)) {
    if (adds_objects_ && !context.for_proposals) {
      options.fail("add_gt_as_proposals", "must be false for anchors");
    }
  }

  SampledCandidates choose(const at::Tensor& matches, RandomKey key) const override {
    const at::Tensor priorities = draw_priorities(matches, key);
    // The indices of up to `most` random candidates that are not `unwanted`, and their count.
    const auto draw = [&](const at::Tensor& unwanted, std::int64_t most) {
      const auto [drawn, places] =
          priorities.masked_fill(unwanted, -1).topk(std::min(most, matches.size(1)));
      return std::pair{places, drawn.ge(0).sum(1, true)};
    };
    const auto [objects, object_count] = draw(matches.lt(0), most_objects_);
    auto [background, background_count] = draw(matches.ne(kBackground), size_);
    if (background_per_object_ >= 0) {
      const at::Tensor most = object_count.clamp_min(1).to(at::kDouble) * background_per_object_;
      background_count = at::minimum(background_count, most.to(at::kLong));
    }
    // With too few positives, the background moves up to fill the empty slots.
    const at::Tensor slots = at::arange(background.size(1), matches.options());
    const at::Tensor after_objects = slots - object_count;
    const at::Tensor sources =
        at::where(after_objects.lt(0), slots, after_objects + objects.size(1));
    const at::Tensor places = take_each(at::cat({objects, background}, 1), sources);
    return {places,
            take_each(matches, places).masked_fill_(after_objects.ge(background_count), kExcluded)};
  }

  at::Tensor normalizer(const at::Tensor& matches) const override {
    return total(matches.ge(0)) + total(matches.eq(kBackground));
  }

  std::optional<std::int64_t> most_objects() const override { return most_objects_; }
  bool adds_objects() const override { return adds_objects_; }

 private:
  std::int64_t size_;
  std::int64_t most_objects_;
  double background_per_object_;
  bool adds_objects_;
};

}  // namespace

void register_samplers(Registry& registry) {
  registry.add<Sampler, PseudoSampler>("mmdet.PseudoSampler");
  registry.add<Sampler, RandomSampler>("mmdet.RandomSampler");
}

}  // namespace keel::detection
