// What an accelerator's runs rely on, as far as it needs no device.

#include <ATen/ATen.h>

#include "keel/models.h"
#include "models/tasks/detection/networks/priors.h"
#include "runtime/data/data_source.h"
#include "runtime/device/graph.h"
#include "runtime/device/trials.h"
#include "runtime/runtime.h"
#include "tests/support/expect.h"

namespace keel {
namespace {

class AcceleratorParts : public testing::Test {
 protected:
  AcceleratorParts() {
    register_runtime(registry);
    register_models(registry);
  }

  Registry registry;
  Log log;
};

TEST_F(AcceleratorParts, TheLoaderTakesTheIdleCpusUnlessItIsToHaveOneThread) {
  const auto threads_and_steps = [&](const std::string& options, int cpus) {
    const InlineConfig config("batch_size: 2\ndataset: {type: GeneratedShapes, size: 9}\n" +
                              options);
    DataSource source(config.options, {registry, log}, DataSource::Use::training, cpus);
    source.use_idle_cpus(cpus);
    return std::pair{source.loader.threads, source.loader.steps_ahead};
  };
  EXPECT_THAT(threads_and_steps("", 16), testing::Pair(15, 16));
  EXPECT_THAT(threads_and_steps("num_workers: 2", 16), testing::Pair(15, 16));
  EXPECT_THAT(threads_and_steps("num_workers: 8", 4), testing::Pair(4, 8));
  EXPECT_THAT(threads_and_steps("num_workers: 1", 16), testing::Pair(1, 2));
}

TEST_F(AcceleratorParts, AGraphOwnsTheAnchorsThatItTakesFromTheCache) {
  const InlineConfig config("{type: AnchorGenerator, scales: [8], ratios: [1], strides: [4]}");
  const auto generator = registry.build<detection::PriorGenerator>(config.options, {1});
  const auto over = [&](std::int64_t side) {
    return generator->over({at::empty({1, 1, side, side})}, at::kFloat).boxes;
  };
  const c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl> cached(
      over(1).getIntrusivePtr());
  auto sources = std::make_shared<GraphSources>();
  {
    const auto collecting = GraphSources::collect(sources);
    over(1);
  }
  for (std::int64_t side = 2; side < 100; ++side) over(side);
  EXPECT_FALSE(cached.expired());
  sources.reset();
  EXPECT_TRUE(cached.expired());
}

TEST(Trials, ResultsAgreeWithinTheToleranceAndWhereTheyAreFinite) {
  const at::Tensor right = at::tensor({3., 4., double{NAN}});
  EXPECT_TRUE(results_agree(at::tensor({3.04, 4., double{NAN}}), right, 0.01));
  EXPECT_FALSE(results_agree(at::tensor({3.06, 4., double{NAN}}), right, 0.01));
  EXPECT_FALSE(results_agree(at::tensor({3., double{NAN}, double{NAN}}), right, 0.01));
  EXPECT_FALSE(results_agree(at::tensor({1000, 1}), at::tensor({1000, 2}), 0.01));
}

TEST(NcclErrors, KeepNcclsOwnAccount) {
  for (const std::string account :
       {"Duplicate GPU detected : rank 0 and rank 1 both on CUDA device 1b000",
        "Multiple Ranks are using the same GPU/Partition."}) {
    const Error error =
        as_error(std::runtime_error("NCCL error in: NCCLUtils.cpp:94, invalid "
                                    "usage\nncclInvalidUsage: it is invalid.\nLast error:\n" +
                                    account + "\nframe #0"));
    EXPECT_EQ(error.fault(), Fault::resource);
    EXPECT_THAT(error.what(), mentions(account, "one process for each GPU"));
    EXPECT_THAT(error.what(), testing::Not(mentions("frame")));
  }
}

}  // namespace
}  // namespace keel
