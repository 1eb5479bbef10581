// Resuming, predicting and exporting from Python's checkpoints, and the toolboxes' flags.

#include <ATen/ATen.h>

#include "runtime/weights/weights_file.h"
#include "tests/support/mask_png.h"
#include "tests/support/trainer_test.h"

namespace keel {
namespace {

class Import : public TrainerTest {
 protected:
  Import() { config = source_path("tests/fixtures/pth/run.yaml"); }

  static std::string saved_run(const std::string& name) {
    return source_path("tests/fixtures/pth/run_" + name);
  }

  // generate_runs.py makes each slot a multiple of its weight's size.
  static void expect_slot(const Checkpoint& saved, const TensorMap& weights,
                          const std::string& slot, double factor) {
    int count = 0;
    for (const auto& [key, tensor] : saved.part("optimizer").tensors) {
      if (!key.ends_with("." + slot)) continue;
      EXPECT_TRUE(tensor.equal(factor * weights.at(key.substr(0, key.rfind('.'))).abs())) << key;
      ++count;
    }
    EXPECT_EQ(count, 14);
  }

  std::map<fs::path, std::string> files_in(const std::string& folder) const {
    std::map<fs::path, std::string> files;
    for (const fs::path& file : fs::directory_iterator(scratch / folder)) {
      files[file] = contents_of(file);
    }
    return files;
  }

  const std::string mmengine = saved_run("mmengine.pth");
  const std::string mmcv = saved_run("mmcv.pth");
  const std::string sgd = "optim_wrapper.optimizer={type: SGD, lr: 0.01, momentum: 0.9}";
  const std::string head = "head.fc.weight";
};

TEST_F(Import, MMEnginesStateFollowsItsWeightsIntoTheDatasOrderOfClasses) {
  ASSERT_THAT(
      train("run", {"runtime.precision=fp16", "train_cfg.max_epochs=2"}, {"--resume", mmengine}),
      exits(0, "after step 10", "Not carried over"));
  const Checkpoint saved = read_checkpoint(checkpoint("run", 10));
  const TensorMap& average = saved.part("model").tensors;
  EXPECT_TRUE(
      average.at(head).equal(parse_pth(contents_of(mmengine), "").tensors.at(head).flip(0)));
  EXPECT_TRUE(saved.part("EMAHook").tensors.at(head).equal(2 * average.at(head)));
  expect_slot(saved, average, "exp_avg", 0.25);
  expect_slot(saved, average, "exp_avg_sq", 4);
  EXPECT_EQ(saved.part("optimizer").values.at("updates"), 10);
  EXPECT_EQ(saved.part("EMAHook").values.at("updates"), 10);
  EXPECT_EQ(saved.part("loss_scaler").values.at("scale"), 128);
  EXPECT_EQ(saved.part("loss_scaler").values.at("sound_steps"), 7);
  EXPECT_EQ(saved.part("run").values.at("seed"), 31);
}

TEST_F(Import, MMCVsAverageIsWhereTheOrderOfItsHooksLeftIt) {
  const at::Tensor stored = parse_pth(contents_of(mmcv), "").tensors.at(head);
  for (const auto& [priority, factor] : {std::pair{"NORMAL", 2}, std::pair{"ABOVE_NORMAL", 1}}) {
    ASSERT_THAT(train(priority, {sgd, fmt::format("custom_hooks.0.priority={}", priority)},
                      {"--resume-from", mmcv}),
                exits(0, "after step 10", "was 3 iterations and is now 5", "the best score"));
    const Checkpoint saved = read_checkpoint(checkpoint(priority, 10));
    EXPECT_TRUE(saved.part("model").tensors.at(head).equal(factor * stored));
    EXPECT_TRUE(saved.part("EMAHook").tensors.at(head).equal((3 - factor) * stored));
    expect_slot(saved, parse_pth(contents_of(mmcv), "").tensors, "momentum_buffer", 0.5);
  }
}

TEST_F(Import, SlrtsFolderIsResumed) {
  scratch.write("run/ckpts/epoch_01.ckpt", contents_of(saved_run("slrt.ckpt")));
  ASSERT_THAT(resume("run"), exits(0, "after step 10", "the EMA, which the file lacks"));
  const Checkpoint saved = read_checkpoint(checkpoint("run", 10));
  expect_slot(saved, saved.part("model").tensors, "exp_avg", 0.25);
}

TEST_F(Import, TheSameCommandGoesOnAfterEachKillAndLeavesPythonsFilesAlone) {
  ASSERT_THAT(train("whole", {}, {"--resume", mmengine}), exits(0));
  scratch.write("run/epoch_2.pth", contents_of(mmengine));
  scratch.write("run/last_checkpoint", "/a/machine/long/gone/epoch_2.pth");
  scratch.write("run/train.log", "Python's log");
  const auto before = files_in("run");

  const Words killed_twice{"resume=true", "load_from=run/epoch_2.pth",
                           "default_hooks.a={type: KillOnce, step: 12, armed_by: a}",
                           "default_hooks.b={type: KillOnce, step: 19, armed_by: b}"};
  scratch.write("a", "");
  scratch.write("b", "");
  ASSERT_THAT(train("run", killed_twice), exits(137, "epoch_2.pth, after step 10"));
  ASSERT_THAT(train("run", killed_twice), exits(137, "step_00000010, after step 10"));
  ASSERT_THAT(train("run", killed_twice), exits(0, "Resuming from run/checkpoints"));
  expect_same_run("whole", "run");
  for (const auto& [file, bytes] : before) EXPECT_EQ(contents_of(file), bytes) << file;
  EXPECT_THAT(train("run", {}, {"--resume", mmcv}), exits(2, "is not one of its checkpoints"));
}

TEST_F(Import, TwoProcessesGoOnAsOneDoes) {
  scratch.write("python/epoch_2.pth", contents_of(mmengine));
  const Words halves{"train_dataloader.batch_size=2", "runtime.global_batch_size=4"};
  ASSERT_THAT(train("one", halves, {"--resume", "python"}), exits(0));
  ASSERT_THAT(train("two", halves, {"--resume", "python", "--nproc", "2", "--test-last"}),
              exits(0, "after step 10", "Testing"));
  expect_close_losses("one", "two", 1e-4);
  EXPECT_EQ(files_in("python").size(), 1);
}

TEST_F(Import, WhatDoesNotFitIsRefusedOrNamed) {
  EXPECT_THAT(train("run", {}, {"--resume", mmcv}),
              exits(2, "keeps momentum_buffer", "keeps exp_avg", "--allow-changes"));
  EXPECT_THAT(train("run", {"model.backbone.frozen_stages=1"}, {"--resume", mmengine}),
              exits(2, "it has 14 parameters"));
  EXPECT_THAT(train("run", {}, {"--resume", source_path("tests/fixtures/pth/zip.pth")}),
              exits(2, "where its run stood", "load_from="));
  EXPECT_THAT(train("run", {}, {"--resume", mmcv, "--allow-changes"}),
              exits(0, "the optimizer's state, since"));
  EXPECT_THAT(train("faster", {"optim_wrapper.optimizer.lr=0.02"}, {"--resume", mmengine}),
              exits(0, "which was 0.01 and by this config is 0.02"));
}

TEST_F(Import, ARateThatAPlateauLoweredStaysLow) {
  const Words plateau{"optim_wrapper.optimizer.lr=0.1",
                      "param_scheduler={type: ReduceOnPlateauLR, monitor: accuracy/top1}",
                      "default_hooks.a={type: KillOnce, step: 12, armed_by: a}"};
  scratch.write("a", "");
  ASSERT_THAT(train("run", plateau, {"--resume", mmengine}),
              exits(137, "ReduceOnPlateau had seen"));
  ASSERT_THAT(resume("run", plateau), exits(0));
  EXPECT_THAT(series("run", "train", "lr"),
              testing::AllOf(testing::SizeIs(10), testing::Each(testing::DoubleEq(0.01))));
}

TEST_F(Import, ResumeAutoStartsFromLoadFromUntilThereIsACheckpoint) {
  const Words automatic{"resume=auto", "load_from=" + mmengine};
  EXPECT_THAT(train("run", automatic), exits(0, "Starting a new run at step 1"));
  EXPECT_THAT(train("run", automatic), exits(0, "after step 20"));
  EXPECT_THAT(train("run", {}, {"--load-from", mmengine, "--auto-resume"}),
              exits(0, "after step 20"));
  EXPECT_THAT(train("other", {"resume=true", "load_from=" + mmengine}, {"--auto-resume"}),
              exits(0, "after step 10"));
}

TEST_F(Import, TheToolboxesFlagsValidateAndTest) {
  const Words best{"default_hooks.checkpoint={save_best: auto, save_last: false, interval: 9}"};
  ASSERT_THAT(
      train("quiet", best, {"--local_rank=0", "--no-validate", "--test-last", "--test-best"}),
      exits(0, "there is no quiet/checkpoints/best"));
  EXPECT_THAT(metrics("quiet", "val"), testing::IsEmpty());
  EXPECT_THAT(series("quiet", "test", "step"), testing::ElementsAre(20));

  ASSERT_THAT(train("run", best + Words{"val_cfg=null"}, {"--validate", "--test-best"}), exits(0));
  EXPECT_THAT(series("run", "test", "accuracy/top1"),
              testing::ElementsAre(std::ranges::max(series("run", "val", "accuracy/top1"))));
  EXPECT_THAT(train("none", {"val_dataloader=null"}, {"--validate"}), exits(2, "validation data"));
}

TEST_F(Import, AConfigAndAFilePredictAndExportWithoutTheDataset) {
  scratch.write("a.png", png_of_values(std::vector<int>(192, 90), 8, {.rgb = true}));
  const Words absent{
      "--config", config, "--cfg-options",
      "val_dataloader.dataset={_delete_: true, type: CustomDataset, data_root: gone, "
      "classes: [a, b, c, d, e], pipeline: [{type: LoadImageFromFile}]}"};
  const auto predicted = [&](const std::string& weights, const Words& flags) {
    EXPECT_THAT(trainer(Words{"predict", "a.png", "--checkpoint", weights} + flags), exits(0));
    return Json::parse(contents_of(scratch / "predictions/predictions.jsonl"));
  };
  const Json with_data = predicted(mmengine, {"--config", config});
  const Json without = predicted(mmengine, absent);
  EXPECT_EQ(without.at("top"), with_data.at("top"));
  const int label = without.at("label");
  EXPECT_EQ(without.at("class"), parse_pth(contents_of(mmengine), "").class_names.at(label));
  EXPECT_THAT(trainer({"predict", "a.png", "--checkpoint", mmengine}), exits(2, "--config"));

  ASSERT_THAT(trainer(Words{"export", "--checkpoint", mmcv, "--out", "w.pth"} + absent), exits(0));
  const Weights exported = parse_weights(contents_of(scratch / "w.pth"), "w.pth");
  EXPECT_THAT(exported.class_names, testing::ElementsAre("a", "b", "c", "d", "e"));
  EXPECT_FALSE(exported.tensors.contains("ema_head_fc_weight"));
  EXPECT_TRUE(exported.tensors.at(head).equal(parse_pth(contents_of(mmcv), "").tensors.at(head)));
}

}  // namespace
}  // namespace keel
