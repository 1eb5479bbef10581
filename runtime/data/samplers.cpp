#include "runtime/data/samplers.h"

namespace keel {

namespace {

class DefaultSampler : public DataSampler {
 public:
  DefaultSampler(const Options& options, const Context& context)
      : shuffles_(options.get_or("shuffle", context.is_training)) {
    options.inapplicable({"round_up"});
    options.supports_only("seed", "null");
  }

  Sampling sampling() const override { return {.order = shuffles_ ? shuffled_order : nullptr}; }

 private:
  bool shuffles_;
};

class TrainingSampler : public DefaultSampler {
 public:
  TrainingSampler(const Options& options, const Context& context)
      : DefaultSampler(options, context) {
    if (context.is_training) return;
    options.fail("type", fmt::format("cannot be '{}'\nChoose DefaultSampler.",
                                     options.get<std::string>("type")));
  }
};

class InfiniteSampler final : public TrainingSampler {
 public:
  using TrainingSampler::TrainingSampler;

  Sampling sampling() const override {
    return {.order = TrainingSampler::sampling().order, .infinite = true};
  }
};

// Repeated augmentation, from Hoffer et al., 2020, "Augment Your Batch: Improving Generalization
// Through Instance Repetition". It stands for MMPreTrain's RepeatAugSampler.
//
// Takes each sample several times in a row, with different augmentations. An epoch keeps its
// length, and so sees only a part of the samples.
class RepeatAugSampler final : public TrainingSampler {
 public:
  RepeatAugSampler(const Options& options, const Context& context)
      : TrainingSampler(options, context),
        repeats_(options.get_or<std::int64_t>("num_repeats", 3, kCount)) {
    options.supports_only("shuffle", "true");
  }

  Sampling sampling() const override {
    return {.order = [repeats = repeats_](std::int64_t size, RandomKey key) {
      std::vector<std::int64_t> order = shuffled_order(size, key);
      for (std::int64_t i = size - 1; i > 0; --i) order[i] = order[i / repeats];
      return order;
    }};
  }

 private:
  std::int64_t repeats_;
};

}  // namespace

void register_data_samplers(Registry& registry) {
  registry.add<DataSampler, DefaultSampler>("DefaultSampler");
  registry.add<DataSampler, InfiniteSampler>("InfiniteSampler");
  registry.add<DataSampler, RepeatAugSampler>("RepeatAugSampler");
}

}  // namespace keel
