// The profiler, and graphs on the simulated accelerator and on a GPU.

#include <set>

#include "runtime/device/cuda.h"
#include "tests/support/trainer_test.h"

namespace keel {
namespace {

using Profiler = TrainerTest;

TEST_F(Profiler, TracesItsStepsAndChangesNothing) {
  ASSERT_THAT(train("plain"), exits(0));
  ASSERT_THAT(train("run", {"default_hooks.profiler={type: ProfilerHook, schedule: {wait: 1, "
                            "warmup: 1, active: 3}}"}),
              exits(0, "Profile of steps 3 to 5", "The limit is ", "calls a step"));
  expect_same_run("plain", "run");

  std::multiset<std::string> names;
  const Json trace = Json::parse(contents_of(scratch / "run/trace.json"));
  for (const Json& event : trace.at("traceEvents")) {
    if (event.at("ph") == "X") names.insert(event.at("name").get<std::string>());
  }
  EXPECT_EQ(names.count("waiting for data"), 3);
  EXPECT_EQ(names.count("forward"), 6);
  EXPECT_EQ(names.count("update"), 3);
}

TEST_F(Profiler, LeavesValidationOutAndTracesEachRank) {
  EXPECT_THAT(train("run",
                    {"runtime.global_batch_size=16",
                     "custom_hooks=[{type: ProfilerHook, schedule: {wait: 3, active: 5}}]"},
                    {"--nproc", "2"}),
              exits(0, "Profile of steps 4 to 6"));
  EXPECT_THAT(contents_of(scratch / "run/trace.rank1.json"),
              testing::HasSubstr("waiting for other ranks"));
}

class Graphs : public TrainerTest, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "cuda" && survey_cuda().gpus.empty()) GTEST_SKIP() << "there is no GPU";
  }

  Outcome train_there(const std::string& run, const Words& options) const {
    return train(run, options, {"--device", GetParam(), "--deterministic"});
  }

  const Words graph{"runtime.cuda_graph=true"};
  const Words counted{"custom_hooks=[{type: ListLaunches, file: launches.txt}]"};
};

// The model has dropout, an epoch ends in a micro-batch of another shape, and fp16's loss scale
// changes on the way.
TEST_P(Graphs, TrainToTheSameBytesInFewerLaunches) {
  for (const std::string precision : {"fp32", "fp16"}) {
    const Words options = counted + Words{"runtime.precision=" + precision,
                                          "optim_wrapper.loss_scale={growth_interval: 7}"};
    ASSERT_THAT(train_there(precision, options), exits(0));
    const Outcome outcome = train_there("graph_" + precision, options + graph);
    ASSERT_THAT(outcome, exits(0, "Recording a graph"));
    EXPECT_THAT(outcome.output, testing::Not(mentions("given up")));
    expect_same_run(precision, "graph_" + precision);
  }
  if (GetParam() != "sim") return;
  const Words totals = read_lines(scratch / "launches.txt");
  const auto in_step = [&](int line) {
    return std::stoi(totals[line]) - std::stoi(totals[line - 1]);
  };
  EXPECT_LT(in_step(18 + 2), in_step(2) / 2);
}

TEST_P(Graphs, ServeActivationCheckpointing) {
  ASSERT_THAT(train_there("plain", {}), exits(0));
  const Outcome outcome =
      train_there("graph", graph + Words{"runtime.activation_checkpointing=true"});
  EXPECT_THAT(outcome.output, testing::Not(mentions("given up")));
  expect_same_run("plain", "graph");
}

TEST_P(Graphs, ServeADetectorsSamplers) {
  config = source_path("tests/fixtures/tiny_faster_rcnn.yaml");
  const Outcome outcome = train_there("graph", graph);
  ASSERT_THAT(outcome, exits(0, "Recording a graph"));
  EXPECT_THAT(outcome.output, testing::Not(mentions("given up")));
  ASSERT_THAT(
      train("resumed", graph,
            {"--device", GetParam(), "--deterministic", "--resume", checkpoint("graph", 8)}),
      exits(0));
  expect_same_state(checkpoint("graph"), checkpoint("resumed"));
}

TEST_P(Graphs, AreRefusedForAModelThatDrawsByItself) {
  EXPECT_THAT(train_there("run", graph + Words{"fault={kind: branch}"}),
              exits(2, "runtime.cuda_graph", "draws random numbers"));
}

using SimulatedGraphs = TrainerTest;

TEST_F(SimulatedGraphs, OneThatComputesWronglyIsGivenUpAndSpoilsNothing) {
  ASSERT_THAT(train("plain", {}, {"--device", "sim"}), exits(0));
  environment = {"KEEL_SIM_FAULT=graph"};
  ASSERT_THAT(train("graph", {"runtime.cuda_graph=true"}, {"--device", "sim"}),
              exits(0, "graphs are given up", "other results"));
  expect_same_run("plain", "graph");
}

INSTANTIATE_TEST_SUITE_P(Device, Graphs, testing::Values("sim", "cuda"),
                         [](const auto& entry) { return entry.param; });

}  // namespace
}  // namespace keel
