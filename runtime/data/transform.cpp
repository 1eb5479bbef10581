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

void Pipeline::apply(Sample& sample, RandomKey key, const Dataset* dataset) const {
  Random random(key);
  for (int draw = 1;; ++draw) {
    try {
      Sample attempt = sample;
      apply_first(transforms_.size(), attempt, random, dataset);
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

void Pipeline::apply_first(std::size_t count, Sample& sample, Random& random,
                           const Dataset* dataset) const {
  for (std::size_t step = 0; step < count; ++step) {
    std::optional<Partners> partners;
    if (dataset) sample.partners = &partners.emplace(*dataset, *this, step);
    transforms_[step]->apply(sample, random);
    sample.partners = nullptr;
  }
}

Sample Partners::draw(Stage stage, Random& random) const {
  for (int tries = 1;; ++tries) {
    const std::int64_t index = random.below(dataset_.size());
    const RandomKey key = RandomKey::from_bits(random.bits());
    try {
      Sample partner = dataset_.open_sample(index, key);
      Random own(key.fold("partner"));
      if (stage == Stage::transformed) pipeline_.apply_first(step_, partner, own, &dataset_);
      return partner;
    } catch (const Error& error) {
      if (error.fault() != Fault::input || tries == RejectedSample::kMaxInARow) throw;
    }
  }
}

}  // namespace keel
