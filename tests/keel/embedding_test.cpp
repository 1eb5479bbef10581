#include <latch>
#include <thread>

#include <malloc.h>

#include <ATen/CPUGeneratorImpl.h>

#ifndef USE_C10D_GLOO
#define USE_C10D_GLOO
#endif
#include <torch/csrc/distributed/c10d/HashStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>

#include "tests/keel/own_model.h"

namespace keel {
namespace {

using Embedding = OwnModelTest;

TEST_F(Embedding, StepByStepIsTheSameRunAndReportsEachStep) {
  std::string log;
  environment.logger = [&](LogLevel /*level*/, std::string_view line) { log += line; };
  const Status end = Trainer(config("whole"), environment).run();
  EXPECT_TRUE(end.is_finished);
  EXPECT_LT(end.metrics.at("loss"), 0.3);
  EXPECT_THAT(log, mentions("Plan: 24 steps", "Finished at step 24"));

  Trainer trainer(config("stepped"), environment);
  std::vector<std::int64_t> steps;
  std::vector<std::int64_t> validations;
  trainer.on_step([&](const Status& now) { steps.push_back(now.step); });
  trainer.on_validation([&](const Status& now) { validations.push_back(now.step); });
  const c10::InferenceMode callers_own;
  for (std::int64_t step = 1; step <= 24; ++step) {
    EXPECT_EQ(trainer.step(), step < 24);
    EXPECT_EQ(steps.back(), step);
  }
  EXPECT_FALSE(trainer.step());
  EXPECT_EQ(steps.size(), 24);
  EXPECT_THAT(validations, testing::ElementsAre(8, 16, 24));
  EXPECT_EQ(trainer.status().values.at("lr"), 0.1);
  EXPECT_TRUE(weights("stepped") == weights("whole"));
}

TEST_F(Embedding, AStopFromAnotherThreadSavesAndTheRunResumesExactly) {
  Trainer(config("whole"), environment).run();
  Trainer trainer(config("stopped"), environment);
  std::latch reached(1);
  std::latch asked(1);
  trainer.on_step([&](const Status& now) {
    if (now.step != 5) return;
    reached.count_down();
    asked.wait();
  });
  std::jthread driver([&](const std::stop_token& stop) { trainer.run(stop); });
  reached.wait();
  driver.request_stop();
  asked.count_down();
  driver.join();
  EXPECT_EQ(trainer.status().step, 5);
  EXPECT_FALSE(trainer.status().is_finished);

  Trainer again(config("stopped"), environment, Start::resume);
  EXPECT_EQ(again.status().step, 5);
  EXPECT_TRUE(again.run().is_finished);
  EXPECT_TRUE(weights("stopped") == weights("whole"));
}

TEST_F(Embedding, StoppingDestroyingAndRestartingLeaksNothing) {
  const auto count = [](const char* folder) {
    return std::distance(fs::directory_iterator(folder), {});
  };
  const Config long_run = config("loop").set("train_cfg.max_epochs", 100);
  std::int64_t expected = 0;
  const auto cycle = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) {
      Trainer trainer(long_run, environment, Start::resume);
      ASSERT_EQ(trainer.status().step, expected);
      for (int i = 0; i < 3; ++i) trainer.step();
      expected += 3;
      if (round % 2 == 0) continue;  // The destructor saves.
      trainer.request_stop();
      EXPECT_FALSE(trainer.step());
    }
  };
  cycle(10);
  const auto threads = count("/proc/self/task");
  const auto files = count("/proc/self/fd");
  const std::size_t bytes = mallinfo2().uordblks;
  cycle(40);
  EXPECT_LE(count("/proc/self/task"), threads);
  EXPECT_EQ(count("/proc/self/fd"), files);
  EXPECT_LT(mallinfo2().uordblks, bytes + 40UL * 2048);
}

TEST_F(Embedding, TwoAtOnceDisturbNeitherEachOtherNorTheProcess) {
  const auto train = [&](const std::string& run, int seed) {
    Trainer(config(run).set("randomness.seed", seed), environment).run();
  };
  const at::Generator& global = at::detail::getDefaultCPUGenerator();
  const at::Tensor state = global.get_state();
  const int threads = at::get_num_threads();
  const c10::Allocator* allocator = at::getCPUAllocator();
  train("one", 1);
  train("two", 2);
  {
    const std::jthread one(train, "one_beside", 1);
    const std::jthread two(train, "two_beside", 2);
  }
  EXPECT_FALSE(weights("one") == weights("two"));
  EXPECT_TRUE(weights("one_beside") == weights("one"));
  EXPECT_TRUE(weights("two_beside") == weights("two"));
  EXPECT_TRUE(global.get_state().equal(state));
  EXPECT_EQ(at::get_num_threads(), threads);
  EXPECT_EQ(at::getCPUAllocator(), allocator);
}

TEST_F(Embedding, SettingsOfTheWholeProcessChangeOnlyIfTheHostAsks) {
  const Config strict =
      config("run").set("randomness.deterministic", true).set("runtime.tuned", false);
  EXPECT_THAT(refusal([&] { Trainer(strict, environment); }),
              mentions("randomness.deterministic", "whole process", "Process"));
  EXPECT_FALSE(at::globalContext().deterministicAlgorithms());

  environment.process = std::make_shared<Process>();
  {
    const Trainer trainer(strict, environment);
    EXPECT_TRUE(at::globalContext().deterministicAlgorithms());
    EXPECT_THAT(refusal([&] { Trainer(config("other"), environment); }), mentions("another run"));
  }
  at::globalContext().setDeterministicAlgorithms(false, false);
}

TEST_F(Embedding, FailuresHaveTypesAndABadStepLeavesNoTrace) {
  EXPECT_THAT(refusal([&] { Trainer(config("a").set("model.widht", 3), environment); }),
              mentions("Config::set(\"model.widht\")"));
  Trainer trainer(config("b").set("model.nan_at", 6), environment);
  EXPECT_THROW(trainer.run(), NumericalError);
  EXPECT_EQ(trainer.status().step, 5);
  EXPECT_FALSE(trainer.step());

  {
    Trainer sound(config("c"), environment);
    for (int i = 0; i < 5; ++i) sound.step();
  }
  EXPECT_TRUE(weights("b") == weights("c"));
  const TensorMap saved = read_checkpoint(scratch / "b/checkpoints/last").part("model").tensors;
  EXPECT_EQ(saved.at("norm.num_batches_tracked").item<int>(), 5);
  EXPECT_TRUE(saved.at("norm.running_mean").ne(0).all().item<bool>());
}

TEST_F(Embedding, WhatACallbackThrowsCostsNoStep) {
  Trainer trainer(config("run"), environment);
  trainer.on_step([](const Status& now) {
    if (now.step == 2) throw std::out_of_range("mine");
  });
  EXPECT_THROW(trainer.run(), std::out_of_range);
  EXPECT_EQ(trainer.run().step, 24);
}

TEST_F(Embedding, ABadLabelInMemoryIsRefusedByName) {
  add_samples(
      environment.registry, "Bad",
      Samples::from_rows({{"x", at::ones({3, 4})}, {"gt_label", at::tensor({0L, 1L, 2L})}}));
  const Config bad = config("run").set("train_dataloader.dataset.type", "Bad");
  EXPECT_THAT(refusal([&] { Trainer(bad, environment); }), mentions("Bad[2]: label 2 is outside"));
}

TEST_F(Embedding, TheHostsOwnGroupTrainsAsOneProcessWould) {
  const auto whole = [&](const std::string& run) {
    return config(run).set("runtime.global_batch_size", 16);
  };
  const Status alone = Trainer(whole("alone"), environment).run();

  const auto store = c10::make_intrusive<c10d::HashStore>();
  std::array<Status, 2> ends;
  const auto rank = [&](int number) {
    using Gloo = c10d::ProcessGroupGloo;
    auto options = Gloo::Options::create();
    options->devices.push_back(Gloo::createDeviceForHostname("127.0.0.1"));
    Environment own = environment;
    own.group = make_process_group(c10::make_intrusive<Gloo>(store, number, 2, options));
    ends.at(number) = Trainer(whole("pair"), own).run();
  };
  {
    const std::jthread first(rank, 0);
    const std::jthread second(rank, 1);
  }
  EXPECT_EQ(ends[0].metrics.at("loss"), ends[1].metrics.at("loss"));
  EXPECT_NEAR(ends[0].metrics.at("loss"), alone.metrics.at("loss"), 1e-5);
}

TEST_F(Embedding, APredictorUsesTheCheckpointAlone) {
  const Status end = Trainer(config("run"), environment).run();
  Environment bare;
  EXPECT_THAT(refusal([&] { Predictor(end.work_dir, bare); }), mentions("Own"));
  bare.registry.add<Model, OwnModel>("Own");
  const Predictor predictor(end.work_dir, bare);
  for (const float side : {-2.F, 2.F}) {
    const Prediction found = predictor.predict(Fields{{"x", at::tensor({side, 0.F, 0.F, 0.F})}});
    EXPECT_EQ(predictor.class_names().at(found.fields.at("scores").argmax().item<int>()),
              side < 0 ? "left" : "right");
    EXPECT_EQ(found.summary.at("scores").size(), 2);
  }
  EXPECT_THAT(refusal([&] { Predictor(end.work_dir, bare, Config().set("train_cfg.x", 1)); }),
              mentions("has no effect on a prediction"));
}

TEST(Config, IsBuiltInCodeOrFromAShippedFile) {
  EXPECT_EQ(Config().set("a.b", {1, 2}).set("work_dir", "w${a.b.1}").to_yaml(),
            Config::from_yaml("{a: {b: [1, 2]}, work_dir: w2}").to_yaml());
  EXPECT_THAT(Config::from_file("keel::quickstart.yaml").set("epochs", 77).to_yaml(),
              mentions("max_epochs: 77", "work_dirs/quickstart"));
  EXPECT_THAT(Config::from_yaml("_base_: keel::detection/demo.yaml").to_yaml(),
              testing::AllOf(mentions("RetinaNet"), testing::Not(mentions("_scope_"))));
  EXPECT_THAT(refusal([] { Config::from_file("keel::quickstrat.yaml").to_yaml(); }),
              mentions("Did you mean 'quickstart.yaml'"));
}

}  // namespace
}  // namespace keel
