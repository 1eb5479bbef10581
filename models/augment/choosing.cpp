// Transforms that choose among other transforms.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "models/augment/transforms.h"
#include "runtime/data/transform.h"

namespace keel {
namespace {

class RandomChoice final : public Transform {
 public:
  RandomChoice(const Options& options, const Context& context) {
    if (!options.has("transforms")) options.fail_missing("transforms");
    for (const std::vector<Options>& branch : options.section_lists("transforms")) {
      pipelines_.emplace_back(branch, context.registry);
    }
    if (pipelines_.empty())
      options.fail("transforms", "must list the transforms, or lists of them, to choose among");
    const std::size_t count = pipelines_.size();
    limits_ = options.tuple("prob", std::vector(count, 1 / static_cast<double>(count)), kFraction);
    std::partial_sum(limits_.begin(), limits_.end(), limits_.begin());
    if (std::abs(limits_.back() - 1) > 1e-6) options.fail("prob", "must have a sum of 1");
    limits_.pop_back();
  }

  void apply(Sample& sample, Random& random) const override {
    const auto chosen = std::ranges::upper_bound(limits_, random.uniform()) - limits_.begin();
    pipelines_[chosen].apply(sample, random);
  }

 private:
  std::vector<Pipeline> pipelines_;
  std::vector<double> limits_;  // The pipelines' cumulative probabilities, except the last.
};

class RandomApply final : public Transform {
 public:
  RandomApply(const Options& options, const Context& context)
      : pipeline_(options.one_or_many_sections("transforms"), context.registry),
        probability_(options.get_or("prob", 0.5, kFraction)) {
    if (!options.has("transforms")) options.fail_missing("transforms");
  }

  void apply(Sample& sample, Random& random) const override {
    if (random.chance(probability_)) pipeline_.apply(sample, random);
  }

 private:
  Pipeline pipeline_;
  double probability_;
};

}  // namespace

void register_choosing_transforms(Registry& registry) {
  registry.add<Transform, RandomChoice>("RandomChoice");
  registry.add<Transform, RandomApply>("RandomApply");
}

}  // namespace keel
