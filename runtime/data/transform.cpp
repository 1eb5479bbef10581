#include "runtime/data/transform.h"

namespace keel {
namespace {

constexpr int kMaxDraws = 10;

}  // namespace

Pipeline::Pipeline(const Options& dataset, const Dataset::Context& context)
    : Pipeline(context.pipeline_owner.value_or(dataset).sections("pipeline"), context.registry) {
  const Node* own = dataset.take("pipeline");
  if (!context.pipeline_owner || !own || !own->child("0")) return;
  if (!context.pipeline_owner->get_or("force_apply", false)) {
    dataset.fail("pipeline", fmt::format("clashes with {}\nRemove one, or set force_apply beside "
                                         "that one to let it win.",
                                         context.pipeline_owner->path("pipeline")));
  }
}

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
