#include <map>
#include <thread>

#include "runtime/data/loader.h"
#include "runtime/data/samplers.h"
#include "runtime/data/transform.h"
#include "runtime/runtime.h"
#include "tests/support/expect.h"

namespace keel {
namespace {

using Indices = std::vector<std::int64_t>;
using testing::ElementsAre;

Indices indices_of(const std::vector<PlannedBatch>& batches) {
  Indices indices;
  for (const PlannedBatch& batch : batches) {
    for (const PlannedSample& sample : batch.samples) indices.push_back(sample.index);
  }
  return indices;
}

std::vector<std::uint8_t> any_groups(std::int64_t size, Random& random) {
  std::vector<std::uint8_t> groups(size);
  std::ranges::generate(groups, [&] { return random.chance(0.3); });
  return groups;
}

TEST(BatchPlanProperty, AnEpochTakesEachSampleOnceOnAnyNumberOfRanks) {
  Random random(RandomKey(3));
  for (int trial = 0; trial < 200; ++trial) {
    const std::int64_t size = 1 + random.below(60);
    const int ranks = 1 + static_cast<int>(random.below(5));
    BatchPlan plan(size, {1 + random.below(5), 1 + random.below(4)},
                   {.order = shuffled_order, .groups = any_groups(trial % 2 * size, random)},
                   RandomKey(trial));
    Indices seen;
    for (auto step = 2 * plan.steps_per_epoch(); step > plan.steps_per_epoch(); --step) {
      const auto whole = plan.share(step, 0, 1);
      for (int rank = 0; rank < ranks; ++rank) {
        for (const PlannedBatch& batch : plan.share(step, rank, ranks)) {
          ASSERT_EQ(batch.key.bits(), whole[batch.number].key.bits());
          ASSERT_EQ(indices_of({batch}), indices_of({whole[batch.number]}));
          std::ranges::copy(indices_of({batch}), std::back_inserter(seen));
        }
      }
    }
    std::ranges::sort(seen);
    ASSERT_TRUE(std::ranges::equal(seen, std::views::iota(0L, size)));
  }
}

TEST(BatchPlanProperty, GroupsMixOnlyInLeftovers) {
  Random random(RandomKey(4));
  for (int trial = 0; trial < 200; ++trial) {
    const std::int64_t size = 30 + random.below(60);
    const Sampling sampling{.order = trial % 3 > 0 ? shuffled_order : nullptr,
                            .infinite = trial % 2 == 1,
                            .groups = any_groups(size, random)};
    BatchPlan plan(size, {1 + random.below(6), 1 + random.below(3)}, sampling, RandomKey(trial));
    Indices seen;
    int mixed = 0;
    for (std::int64_t step = 1; std::ssize(seen) < 3 * size; ++step) {
      for (const PlannedBatch& batch : plan.share(step, 0, 1)) {
        std::set<int> groups;
        for (const std::int64_t index : indices_of({batch})) {
          groups.insert(sampling.groups[index]);
          seen.push_back(index);
        }
        mixed += static_cast<int>(groups.size()) - 1;
      }
    }
    ASSERT_LE(mixed, sampling.infinite ? 6 : 3) << trial;
    seen.resize(3 * size);
    for (std::int64_t i = 0; i < size; ++i) ASSERT_EQ(std::ranges::count(seen, i), 3);
  }
}

TEST(BatchPlan, FillsGroupsInMmdetectionsOrder) {
  BatchPlan plan(10, {3, 4}, {.groups = {1, 0, 0, 1, 1, 1, 0, 1, 0, 0}}, RandomKey());
  EXPECT_THAT(indices_of(plan.share(1, 0, 1)), ElementsAre(0, 3, 4, 1, 2, 6, 8, 9, 5, 7));
}

TEST(BatchPlan, EndsAnEpochShortOrDropsItOrRunsOn) {
  const auto third_step = [](const Sampling& sampling) {
    return indices_of(BatchPlan(10, {2, 2}, sampling, RandomKey()).share(3, 0, 1));
  };
  EXPECT_THAT(third_step({}), ElementsAre(8, 9));
  EXPECT_THAT(third_step({.drop_last = true}), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(third_step({.infinite = true}), ElementsAre(8, 9, 0, 1));
}

TEST(BatchPlan, ShufflesEachEpochAnew) {
  BatchPlan plan(50, {50, 1}, {.order = shuffled_order}, RandomKey());
  EXPECT_NE(indices_of(plan.share(1, 0, 1)), indices_of(plan.share(2, 0, 1)));
}

TEST(RepeatAugSampler, TakesEachSampleThriceWithKeysOfItsOwn) {
  Registry registry;
  register_runtime(registry);
  const InlineConfig config("type: RepeatAugSampler");
  const Sampling sampling =
      registry.build<DataSampler>(config.options, {.is_training = true})->sampling();
  const auto batches = BatchPlan(12, {12, 1}, sampling, RandomKey()).share(1, 0, 1);
  std::map<std::int64_t, std::set<RandomKey>> keys;
  for (const PlannedSample& sample : batches[0].samples) keys[sample.index].insert(sample.key);
  EXPECT_THAT(keys, testing::AllOf(testing::SizeIs(4),
                                   testing::Each(testing::Pair(testing::_, testing::SizeIs(3)))));
  EXPECT_THAT(refusal([&] { registry.build<DataSampler>(config.options, {.is_training = false}); }),
              mentions("DefaultSampler"));
}

TEST(Random, DrawsFromBetaAndNormalDistributions) {
  Random random(RandomKey(1));
  const auto moments = [](const std::function<double()>& draw) {
    std::vector<double> draws(40'000);
    std::ranges::generate(draws, draw);
    const auto [variance, mean] = at::var_mean(at::tensor(draws));
    return std::array{mean.item<double>(), variance.item<double>()};
  };
  using testing::DoubleNear;
  for (const auto& [a, b] : {std::pair{0.01, 0.01}, {0.2, 0.2}, {1, 1}, {2, 6}}) {
    const double mean = a / (a + b);
    EXPECT_THAT(
        moments([&] { return random.beta(a, b); }),
        ElementsAre(DoubleNear(mean, 0.01), DoubleNear(mean * (1 - mean) / (a + b + 1), 0.002)));
  }
  EXPECT_THAT(moments([&] { return random.normal(3, 2); }),
              ElementsAre(DoubleNear(3, 0.03), DoubleNear(4, 0.1)));
}

TEST(Named, KeepsAReferenceValidWhileOthersAreAdded) {
  Fields fields{{"first", at::ones({1})}};
  const at::Tensor* first = &fields["first"];
  for (int i = 0; i < 100; ++i) fields[std::to_string(i)] = at::zeros({1});
  EXPECT_EQ(first, &fields["first"]);
}

// Checkpoints rely on these streams.
TEST(Random, IsSplitMix64) {
  Random random(RandomKey::from_bits(0));
  EXPECT_EQ(random.bits(), 0xe220a8397b1dcdaf);
  EXPECT_EQ(random.bits(), 0x6e789e6aa1b965f4);
}

// Each sample has its label and a random number, and takes a random time to load. The label -1
// makes it bad, and -2 has it rejected.
class Labels final : public Dataset {
 public:
  explicit Labels(const Options& options) : labels_(options.get<Indices>("labels")) {}

  std::int64_t size() const override { return std::ssize(labels_); }
  std::string name(std::int64_t index) const override { return std::to_string(labels_[index]); }
  Indices categories(std::int64_t index) const override { return {labels_[index]}; }
  Classes classes() const override { return {{}, std::ranges::max(labels_) + 1}; }
  void check_labels(std::int64_t /*class_count*/) const override {}

  Sample load(std::int64_t index, RandomKey key) const override {
    ++loads;
    if (labels_[index] == -2) throw RejectedSample("no use");
    if (labels_[index] < 0) throw InputError("sample {} is bad", index);
    const auto draw = Random(key).below(200);
    std::this_thread::sleep_for(std::chrono::microseconds(draw));
    return {fmt::format("{}:{}", name(index), draw), {{"x", at::empty({100}, at::kByte)}}};
  }

  mutable std::atomic<int> loads = 0;

 private:
  Indices labels_;
};

Loader make_loader(const Labels& dataset, const LoaderSettings& settings) {
  const auto share = [plan = BatchPlan(dataset.size(), {2, 2}, {}, RandomKey())](
                         auto step) mutable { return plan.share(step, 0, 1); };
  return {dataset, share, [](auto /*samples*/, const auto& /*planned*/) { return Fields{}; },
          1,       30,    settings};
}

std::vector<std::string> load_all(const Labels& dataset, int threads) {
  Loader loader =
      make_loader(dataset, {.threads = threads, .steps_ahead = 5, .replace_bad_samples = true});
  std::vector<std::string> names;
  for (int step = 1; step <= 30; ++step) {
    for (const Batch& batch : loader.next()) {
      names.insert(names.end(), batch.names.begin(), batch.names.end());
      for (const BadSample& bad : batch.replaced) names.push_back(bad.reason);
    }
  }
  return names;
}

TEST(Loader, GivesTheSameBatchesOnAnyNumberOfThreads) {
  const Labels dataset(InlineConfig("labels: [0, 1, -1, 3, 4, 5, 6]").options);
  const auto serial = load_all(dataset, 0);
  EXPECT_THAT(serial, testing::Contains("sample 2 is bad"));
  for (const int threads : {1, 3, 8}) EXPECT_EQ(load_all(dataset, threads), serial);
}

TEST(Loader, ReplacesARejectedSampleWithoutCountingIt) {
  const Labels dataset(InlineConfig("labels: [-2, -2, -2, 3]").options);
  const auto serial = load_all(dataset, 0);
  EXPECT_THAT(serial,
              testing::AllOf(testing::SizeIs(120), testing::Each(testing::StartsWith("3:"))));
  EXPECT_EQ(load_all(dataset, 3), serial);
  EXPECT_THROW(make_loader(dataset, {}).next(), RejectedSample);
  EXPECT_THROW(load_all(Labels(InlineConfig("labels: [-2]").options), 0), RejectedSample);
}

TEST(Loader, RaisesAnErrorAtItsOwnStep) {
  const Labels dataset(InlineConfig("labels: [0, 1, 2, 3, 4, -1]").options);
  Loader loader = make_loader(dataset, {.threads = 4});
  EXPECT_EQ(loader.next().size(), 2);
  EXPECT_EQ(refusal([&] { loader.next(); }), "sample 5 is bad");
}

TEST(Loader, BoundsItsQueueInBytes) {
  const Labels dataset(InlineConfig("labels: [0, 1, 2, 3]").options);
  const Loader loader = make_loader(dataset, {.threads = 1, .steps_ahead = 30, .bytes_ahead = 800});
  while (dataset.loads < 8) std::this_thread::yield();
  std::this_thread::sleep_for(std::chrono::milliseconds(30));
  EXPECT_EQ(dataset.loads, 8);
}

std::string labels_of(const std::string& yaml) {
  Registry registry;
  register_runtime(registry);
  registry.add<Dataset, Labels>("Labels");
  Log log;
  const auto dataset = registry.build<Dataset>(InlineConfig(yaml).options, {registry, log});
  std::string names;
  for (std::int64_t i = 0; i < dataset->size(); ++i) names += dataset->name(i);
  return names;
}

TEST(Wrappers, ConcatenateRepeatAndBalance) {
  EXPECT_EQ(labels_of("type: ConcatDataset\ndatasets:\n"
                      "- {type: RepeatDataset, times: 2, dataset: {type: Labels, labels: [1, 2]}}\n"
                      "- {type: Labels, labels: [3]}"),
            "12123");
  // sqrt(0.8 / 0.1) is 2.8, and sqrt(0.8 / 0.9) is below 1.
  EXPECT_EQ(labels_of("type: ClassBalancedDataset\noversample_thr: 0.8\n"
                      "dataset: {type: Labels, labels: [0, 0, 0, 1, 0, 0, 0, 0, 0, 0]}"),
            "000111000000");
}

}  // namespace
}  // namespace keel
