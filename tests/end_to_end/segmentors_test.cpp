// What is peculiar to PSPNet and BEiT. promises_test.cpp has the rest.

#include "tests/support/trainer_test.h"

namespace keel {
namespace {

class Segmentor : public TrainerTest, public testing::WithParamInterface<std::string> {
 protected:
  Segmentor() {
    config = source_path("tests/fixtures/tiny_" + GetParam() + ".yaml");
    validates_loss = false;
  }
};

TEST_P(Segmentor, SyncBnOverTwoProcessesIsBatchNormOverTheirBatches) {
  // Dropout's draws and a weighted loss's divisor belong to the micro-batch, so they are left out.
  Words exact{"runtime.precision=fp64",
              "optim_wrapper.accumulative_counts=1",
              "train_dataloader.dataset.size=24",
              "net.decode_head.dropout_ratio=0",
              "net.auxiliary_head.dropout_ratio=0",
              "net.auxiliary_head.loss_decode=[{type: DiceLoss}]"};
  if (GetParam() == "beit") exact.emplace_back("net.backbone.drop_path_rate=0");
  ASSERT_THAT(train("one", exact + Words{"train_dataloader.batch_size=4"}), exits(0));
  ASSERT_THAT(train("two", exact + Words{"norm.type=SyncBN"}, {"--nproc", "2"}), exits(0));
  expect_close_losses("one", "two", 1e-8);
  EXPECT_EQ(series("two", "val", "mIoU"), series("one", "val", "mIoU"));
}

TEST_P(Segmentor, ABatchWithNothingToLearnHasFiniteLosses) {
  // Crops of one pixel of the background, which is ignored, are padded with more that is ignored.
  ASSERT_THAT(train("run", {"train_dataloader.dataset.pipeline.2={type: RandomCrop, crop_size: 1}",
                            "net.decode_head.ignore_index=0", "net.auxiliary_head.ignore_index=0",
                            "net.decode_head.loss_decode={avg_non_ignore: true}"}),
              exits(0));
  EXPECT_THAT(series("run", "train", "decode.loss_ce"), testing::Contains(0.0));
  EXPECT_THAT(series("run", "train", "aux.loss_ce"), testing::Contains(0.0));
}

TEST_P(Segmentor, SizesThatDoNotFitAreRefused) {
  EXPECT_THAT(train("run", {"net.decode_head.num_classes=3"}), exits(2, "num_classes is 3"));
  EXPECT_THAT(train("run", {"net.auxiliary_head.in_channels=99"}), exits(2, "in_channels must be"));
  EXPECT_THAT(train("run", {"net.auxiliary_head.loss_decode.0.class_weight=[1,2]"}),
              exits(2, "class_weight", "4"));
  EXPECT_THAT(train("run", {"net.test_cfg={mode: slide, crop_size: [8, 8], stride: [9, 8]}"}),
              exits(2, "some pixels would be in no window"));
  EXPECT_THAT(train("run", {"net.data_preprocessor.seg_pad_val=9"}), exits(2, "seg_pad_val"));
  EXPECT_THAT(train("run", {"train_dataloader.dataset.pipeline=[]"}), exits(2, "LoadAnnotations"));
}

INSTANTIATE_TEST_SUITE_P(Tiny, Segmentor, testing::Values("pspnet", "beit"),
                         [](const auto& entry) { return entry.param; });

class TestTimeViews : public TrainerTest {
 protected:
  void SetUp() override {
    config = source_path("tests/fixtures/tiny_pspnet.yaml");
    validates_loss = false;
    ASSERT_THAT(train("run", {"train_cfg.max_epochs=12", "optim_wrapper.optimizer.lr=0.1"}),
                exits(0));
  }

  Outcome test(const std::string& more) {
    const fs::path file =
        scratch.write("views.yaml", fmt::format("_base_: {}\n{}", config.string(), more));
    return Child({binary_path("test_trainer"), "test", "--tta", "--config", file, "--checkpoint",
                  "run", "--work-dir", "tested"},
                 scratch.path())
        .wait();
  }

  double score_with(const std::string& alternatives) {
    EXPECT_THAT(test("tta_pipeline: [{type: TestTimeAug, transforms: [[" + alternatives +
                     "], [{type: LoadAnnotations}]]}]"),
                exits(0));
    return series("tested", "test", "mIoU").back();
  }
};

TEST_F(TestTimeViews, AreAveragedInAnyOrder) {
  const double plain = series("run", "val", "mIoU").back();
  EXPECT_EQ(score_with("{type: RandomFlip, prob: 0}, {type: RandomFlip, prob: 0}"), plain);
  const double both = score_with("{type: RandomFlip, prob: 0}, {type: RandomFlip, prob: 1}");
  EXPECT_NE(both, plain);
  EXPECT_EQ(score_with("{type: RandomFlip, prob: 1}, {type: RandomFlip, prob: 0}"), both);
  EXPECT_THAT(test(""), exits(2, "tta_pipeline", "--tta needs it"));
}

using BeitWindow = TrainerTest;

TEST_F(BeitWindow, ALargerImageIsRefusedBeforeTheFirstStep) {
  config = source_path("tests/fixtures/tiny_beit.yaml");
  EXPECT_THAT(train("run", {"net.test_cfg.mode=whole"}),
              exits(2, "img_size of [32, 32]", "mode: slide, crop_size: [32, 32]"));
  EXPECT_FALSE(fs::exists(scratch / "run/metrics.jsonl"));
}

}  // namespace
}  // namespace keel
