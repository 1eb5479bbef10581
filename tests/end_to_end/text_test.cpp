// What is peculiar to DBNet and CRNN. promises_test.cpp has the rest.

#include "tests/support/trainer_test.h"

namespace keel {
namespace {

using testing::Each;

class DbNet : public TrainerTest {
 protected:
  DbNet() {
    config = source_path("tests/fixtures/tiny_dbnet.yaml");
    validates_loss = false;
  }

  static std::string two_datasets(const std::string& split, const std::string& pipeline) {
    return fmt::format(
        "{}_dataloader.dataset={{_delete_: true, type: ConcatDataset, pipeline: {}, datasets: ["
        "{{type: GeneratedPages, size: 14, image_size: 64}}, "
        "{{type: GeneratedPages, size: 9, image_size: 72, seed: 5}}]}}",
        split, pipeline);
  }
};

TEST_F(DbNet, ARunOnTwoDatasetsGoesOnUnchangedInTwoProcesses) {
  const auto options = [](const std::string& run) {
    return Words{
        two_datasets("train", "'${pipeline}'"),
        "load={_delete_: true, type: RandomApply, prob: 1, transforms: [{type: ListLoads, file: " +
            run + ".txt}, {type: LoadOCRAnnotations, with_polygon: true}]}",
        "runtime.precision=fp64", "train_dataloader.num_workers=0",
        "param_scheduler=[{type: PolyLR, power: 0.9, by_epoch: false}]"};
  };
  const Words stopped = options("moved") + Words{"fault={kind: signal, steps: 4}"};
  ASSERT_THAT(train("whole", options("whole")), exits(0));
  ASSERT_THAT(train("moved", stopped), exits(143));
  fs::remove(scratch / "moved.txt");
  ASSERT_THAT(resume("moved", stopped, {"--nproc", "2"}), exits(0, "step 4"));

  expect_close_losses("whole", "moved", 1e-8);
  EXPECT_EQ(series("moved", "train", "lr"), series("whole", "train", "lr"));
  // The second process's loads are among the first's, so only the order of the lines differs.
  const auto moved = read_lines(scratch / "moved.txt");
  const auto whole = read_lines(scratch / "whole.txt");
  ASSERT_GE(moved.size(), 2 * 23 - 4 * 4);
  EXPECT_THAT(moved,
              testing::UnorderedElementsAreArray(whole.end() - std::ssize(moved), whole.end()));
}

TEST_F(DbNet, EachValidationSetIsScoredAsItIsAlone) {
  const std::string metric =
      "{type: HmeanIOUMetric, match_iou_thr: 0.01, pred_score_thrs: {start: 0}}";
  const Words alone{"val_dataloader.batch_size=1"};
  ASSERT_THAT(
      train("both", alone + Words{two_datasets("val", "[]"),
                                  "val_evaluator={_delete_: true, type: MultiDatasetsEvaluator, "
                                  "dataset_prefixes: [a, b], metrics: " +
                                      metric + "}"}),
      exits(0));
  ASSERT_THAT(
      train("b", alone + Words{"val_dataloader.dataset={size: 9, image_size: 72, seed: 5}"}),
      exits(0));
  EXPECT_EQ(series("both", "val", "b/icdar/hmean"), series("b", "val", "icdar/hmean"));
  EXPECT_NE(series("both", "val", "a/icdar/hmean"), series("b", "val", "icdar/hmean"));
}

TEST_F(DbNet, ABatchWithoutTextHasFiniteLosses) {
  ASSERT_THAT(train("run", {"net.det_head.module_loss.min_sidelength=99"}), exits(0));
  EXPECT_THAT(series("run", "train", "loss_prob"), Each(0.0));
  EXPECT_THAT(series("run", "train", "loss_db"), Each(1.0));
}

TEST_F(DbNet, WhatCannotWorkIsRefusedBeforeTheFirstStep) {
  EXPECT_THAT(train("run", {"pipeline=[]"}), exits(2, "with_polygon: true"));
  EXPECT_THAT(train("run", {"pipeline.2.args=[[Sharpen, 1]]"}), exits(2, "Sharpen", "Affine"));
  EXPECT_THAT(train("run", {"pipeline.2.args=[[Resize, [1, 3]]]"}), exits(2, "whole numbers"));
  EXPECT_THAT(train("run", {"val_evaluator={_delete_: true, type: MultiDatasetsEvaluator, "
                            "dataset_prefixes: [a, b], metrics: {type: HmeanIOUMetric}}"}),
              exits(2, "each of the 1 datasets"));
  EXPECT_THAT(train("run", {"net.backbone.out_indices=[1]"}), exits(2, "stride 4"));
}

class Crnn : public TrainerTest {
 protected:
  Crnn() { config = source_path("tests/fixtures/tiny_crnn.yaml"); }

  /// Three frames, for labels of up to four digits.
  Words narrow{"train_dataloader.dataset.pipeline=[{type: Resize, scale: [8, 32]}]"};
};

TEST_F(Crnn, LabelsThatAreTooLongAreCountedAndNamed) {
  const auto finite = Each(testing::AllOf(testing::Ge(0), testing::Lt(100)));
  EXPECT_THAT(train("replaced", narrow),
              exits(0, " of 23 labels are too long", "words-0[", "frames, has 3)",
                    "Other samples take their places"));
  EXPECT_THAT(series("replaced", "train", "loss"), finite);
  EXPECT_THAT(train("kept", narrow + Words{"net.decoder.module_loss.zero_infinity=true"}),
              exits(0, "too long", "They add no loss"));
  EXPECT_THAT(series("kept", "train", "loss"), finite);
  EXPECT_NE(series("kept", "train", "loss"), series("replaced", "train", "loss"));
  EXPECT_THAT(train("most", narrow + Words{"train_dataloader.dataset.max_length=30"}),
              exits(2, "too long", "Make the images wider"));
}

TEST_F(Crnn, LabelsAreMeasuredAgainstImagesOfAnyWidth) {
  EXPECT_THAT(train("run", {"train_dataloader.dataset.pipeline.0.scales=[[8, 32], [60, 32]]"}),
              exits(0, " of 23 labels are too long", "frames, has 3)"));
}

TEST_F(Crnn, ACharacterThatTheDictionaryLacksIsRefusedWithItsFix) {
  const Words short_of_seven{"net.decoder.dictionary.characters='012345689'"};
  EXPECT_THAT(train("run", short_of_seven), exits(2, "words-0[", "'7' (U+0037)", "with_unknown"));
  EXPECT_FALSE(fs::exists(scratch / "run/metrics.jsonl"));
  EXPECT_THAT(train("run", short_of_seven + Words{"net.decoder.dictionary.with_unknown=true"}),
              exits(0));
}

TEST_F(Crnn, AnImageOfAnotherHeightIsRefusedBeforeTheFirstStep) {
  EXPECT_THAT(train("run", {"val_dataloader.dataset.pipeline=[{type: Resize, scale: [64, 64]}]"}),
              exits(2, "val_dataloader", "height of 32"));
  EXPECT_FALSE(fs::exists(scratch / "run/metrics.jsonl"));
}

using TextCheck = TrainerTest;

TEST_F(TextCheck, ReportsOnBothTasksWithPictures) {
  for (const auto& [task, measure] : Named<std::string>{{"text_detection", "text height"},
                                                        {"text_recognition", "label length"}}) {
    EXPECT_THAT(trainer({"check", "--config", source_path("configs/" + task + "/demo.yaml"),
                         "--work-dir", task}),
                exits(0, measure, "Nothing was found"));
    EXPECT_THAT(contents_of(scratch / task / "check/train_1.png"), testing::StartsWith("\x89PNG"));
  }
}

}  // namespace
}  // namespace keel
