#include "runtime/data/transform.h"

namespace keel {
namespace {

constexpr int kMaxDraws = 10;

}  // namespace

Pipeline::Pipeline(const Options& dataset, const Registry& registry)
    : Pipeline(dataset.sections("pipeline"), registry) {}

Pipeline::Pipeline(const std::vector<Options>& transforms, const Registry& registry) {
  for (const Options& transform : transforms) {
    transforms_.push_back(registry.build<Transform>(transform, {registry}));
  }
}

void Pipeline::apply(Sample& sample, RandomKey key) const {
  Random random(key);
  for (int draw = 1;; ++draw) {
    try {
      Sample attempt = sample;
      apply(attempt, random);
      sample = std::move(attempt);
      return;
    } catch (const RejectedSample& rejection) {
      if (draw < kMaxDraws) continue;
      throw RejectedSample(fmt::format("{}: in {} tries, {}", sample.name, draw, rejection.what()));
    }
  }
}

void Pipeline::apply(Sample& sample, Random& random) const {
  for (const auto& transform : transforms_) transform->apply(sample, random);
}

}  // namespace keel
