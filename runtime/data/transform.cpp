#include "runtime/data/transform.h"

namespace keel {

Pipeline::Pipeline(const Options& dataset, const Registry& registry) {
  for (const Options& transform : dataset.sections("pipeline")) {
    transforms_.push_back(registry.build<Transform>(transform, {}));
  }
}

void Pipeline::apply(Sample& sample, RandomKey key) const {
  Random random(key);
  for (const auto& transform : transforms_) transform->apply(sample, random);
}

}  // namespace keel
