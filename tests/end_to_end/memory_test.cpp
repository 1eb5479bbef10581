// The memory guard, on the two-stream model with one very long clip among its data.

#include <regex>

#include "runtime/core/text.h"
#include "tests/support/trainer_test.h"

namespace keel {
namespace {

class MemoryGuard : public TrainerTest {
 protected:
  MemoryGuard() {
    config = source_path("tests/fixtures/tiny_two_stream.yaml");
    validates_loss = false;
  }

  static std::string found_in(const Outcome& outcome, const char* pattern) {
    std::smatch match;
    EXPECT_TRUE(std::regex_search(outcome.output, match, std::regex(pattern))) << outcome;
    return match[1];
  }

  /// What the trial says of the largest batch, and of the model and optimiser alone.
  std::pair<double, double> measure(const std::string& run, const Words& options) const {
    const Outcome outcome =
        train(run, options + Words{"guards.memory.trial=true", "train_cfg.max_epochs=1",
                                   "train_dataloader.dataset.size=1"});
    const auto bytes = [&](const char* pattern) {
      return static_cast<double>(parse_bytes(found_in(outcome, pattern)).value_or(0));
    };
    return {bytes("largest batch takes (.*?),"), bytes("of which (.*?) is")};
  }

  static std::string limit(double bytes) {
    return fmt::format("runtime.memory_limit={:.0f}B", bytes);
  }

  /// Between what the long clip takes with activation checkpointing and without.
  std::string tight_limit() const { return limit(0.7 * measure("measure", data).first); }

  Words data{"train_dataloader.batch_size=1", "train_cfg.max_epochs=1",
             "train_dataloader.dataset={size: 12, long_clip: 30}"};
  Words without_trial{"guards.memory.trial=false", "stretch.ratio_range=[1.5, 1.5]"};
};

TEST_F(MemoryGuard, AClipThatCannotFitIsReportedBeforeTheFirstStepWithASettingThatWorks) {
  const double needed =
      measure("measure", data + Words{"runtime.activation_checkpointing=true"}).first;
  const Words options = data + Words{limit(needed / 2)};
  const Outcome refused = train("run", options);
  ASSERT_THAT(refused, exits(4, "does not fit in memory: signs-0[6] (imgs: 1 x 360 x 32 x 36 x 3)",
                             "runtime.activation_checkpointing: true"));
  EXPECT_FALSE(fs::exists(scratch / "run/metrics.jsonl"));
  EXPECT_NEAR(static_cast<double>(parse_bytes(found_in(refused, "needs about (.*?),")).value_or(0)),
              needed, needed / 5);
  EXPECT_THAT(train("run", options + Words{"runtime.activation_checkpointing=true",
                                           "stretch.max_frames=" +
                                               found_in(refused, R"(max_frames: (\d+))")}),
              exits(0, "Finished at step 6"));
}

TEST_F(MemoryGuard, ABatchThatCannotFitIsHalved) {
  config = source_path("tests/fixtures/tiny_pspnet.yaml");
  const Words large{"train_dataloader.batch_size=64"};
  const double needed = measure("measure", {"train_dataloader.batch_size=20",
                                            "runtime.activation_checkpointing=true"})
                            .first;
  EXPECT_THAT(train("run", large + Words{limit(needed)}),
              exits(4, "train_dataloader.batch_size: 16"));
  EXPECT_THAT(train("run", {limit(1000)}), exits(4, "Nor does the smallest batch fit"));
  EXPECT_THAT(train("run", {"runtime.memory_limit=8"}), exits(2, "memory_limit must be a size"));
}

TEST_F(MemoryGuard, CheckpointingSavesAThirdOfTheActivationsOrMore) {
  const auto [plain, fixed] = measure("plain", data);
  const double recomputed =
      measure("recomputed", data + Words{"runtime.activation_checkpointing=true"}).first;
  EXPECT_LT(recomputed - fixed, (plain - fixed) * 2 / 3);
}

TEST_F(MemoryGuard, CheckpointingSavesOverHalfOfAResNetsActivations) {
  config = source_path("tests/fixtures/tiny.yaml");
  const Words deep{"net.backbone.depth=101", "net.backbone.num_stages=3"};
  const auto [plain, fixed] = measure("plain", deep);
  const double recomputed =
      measure("recomputed", deep + Words{"runtime.activation_checkpointing=true"}).first;
  EXPECT_LT(recomputed - fixed, (plain - fixed) / 2);
}

TEST_F(MemoryGuard, NeitherTheTrialNorARetryLeavesATrace) {
  const Words options = data + Words{"stretch.ratio_range=[1.5, 1.5]"};
  ASSERT_THAT(train("free", options), exits(0));
  ASSERT_THAT(train("tight", options + Words{tight_limit()}),
              exits(0, "a step that runs out will be run again",
                    "out of memory on rank 0, for signs-0[6]"));
  expect_same_run("free", "tight");
}

TEST_F(MemoryGuard, AllRanksRetryWhenOneRunsOut) {
  const Words options =
      data + without_trial +
      Words{"optim_wrapper.accumulative_counts=1", "runtime.gradient_bucket_mb=0.01"};
  ASSERT_THAT(train("free", options, {"--nproc", "2"}), exits(0));
  ASSERT_THAT(
      train("tight", options + Words{tight_limit(), "fault={kind: memory, steps: 2, rank: 1}"},
            {"--nproc", "2"}),
      exits(0, "for signs-0[6]", "step 2: out of memory on rank 1", "valid cuDNN algorithm"));
  expect_same_run("free", "tight");
}

TEST_F(MemoryGuard, WhatNoRetryCanCureEndsEveryRankWithStatus4) {
  const Words options = data + without_trial + Words{"optim_wrapper.accumulative_counts=1"};
  const std::string tight = tight_limit();
  EXPECT_THAT(
      train("hopeless", options + Words{limit(measure("short", {}).first)}, {"--nproc", "2"}),
      exits(4, "for signs-0[6] (imgs: 1 x 360 x", "needs at least",
            "That is with activation checkpointing"));
  EXPECT_THAT(train("lockstep", options + Words{tight, "norm.type=SyncBN"}, {"--nproc", "2"}),
              exits(4, "for signs-0[6]", "Set runtime.activation_checkpointing: true"));
  EXPECT_THAT(train("foreseen", data + Words{tight, "norm.type=SyncBN"}, {"--nproc", "2"}),
              exits(4, "does not fit", "It fits with"));
}

TEST_F(MemoryGuard, AFaultIsTracedThroughACheckpointedLayer) {
  const std::string layer =
      "net.recognition_network.visual_backbone_twostream.rgb_stream.backbone.base.5.branch1.0.conv";
  EXPECT_THAT(train("run", {"runtime.activation_checkpointing=true",
                            "fault={kind: gradient, steps: 2, layer: " + layer + "}"}),
              exits(3, "step 2: ", layer));
}

}  // namespace
}  // namespace keel
