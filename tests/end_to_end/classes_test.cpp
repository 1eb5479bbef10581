// A class is its name, and data that can teach nothing is refused.

#include <ATen/ATen.h>

#include "runtime/weights/weights_file.h"
#include "tests/support/mask_png.h"
#include "tests/support/trainer_test.h"

namespace keel {
namespace {

constexpr const char* kColourConfig = R"(
root: data
steps: [{type: LoadImageFromFile}]
colours: {type: CustomDataset, data_root: "${root}", pipeline: "${steps}"}
model:
  type: ImageClassifier
  data_preprocessor: {mean: [128], std: [64]}
  backbone: {type: ResNet_CIFAR, depth: 18, num_stages: 1, stem_channels: 8, base_channels: 8}
train_dataloader: {batch_size: 6, num_workers: 0, dataset: "${colours}"}
val_dataloader: {batch_size: 6, dataset: "${colours}"}
val_evaluator: {type: Accuracy}
optim_wrapper: {optimizer: {type: AdamW, lr: 0.02}}
train_cfg: {max_iters: 40, val_interval: 40}
randomness: {seed: 0}
runtime: {threads: 1, device: cpu})";

class Colours : public TrainerTest {
 protected:
  Colours() {
    config = scratch.write("colours.yaml", kColourConfig);
    add("data", {"blue", "green", "red"});
  }

  void paint(const std::string& file, const std::vector<int>& colour) const {
    std::vector<int> pixels;
    for (int i = 0; i < 16; ++i) pixels.insert(pixels.end(), colour.begin(), colour.end());
    scratch.write(file, png_of_values(pixels, 4, {.rgb = true}));
  }

  void add(const std::string& root, const Words& classes) const {
    for (const std::string& name : classes) {
      for (const int level : {200, 220}) {
        paint(fmt::format("{}/{}/{}.png", root, name, level),
              {name == "red" ? level : 0, name == "green" ? level : 0, name == "blue" ? level : 0});
      }
    }
  }

  double accuracy(const std::string& weights, const Words& options) const {
    EXPECT_THAT(train("scores", options, {"test", "--checkpoint", weights}), exits(0));
    return series("scores", "test", "accuracy/top1").back();
  }
};

TEST_F(Colours, WeightsScoreByNameWhateverTheDatasOrder) {
  ASSERT_THAT(train("run", {"colours.classes=red,blue,green"}), exits(0));
  add("some", {"green", "red"});
  scratch.write("list.txt", "green/200.png 0\nred/200.png 1\n");
  for (const char* weights : {"a.pth", "a.safetensors"}) {
    ASSERT_THAT(trainer({"export", "--checkpoint", "run", "--out", weights}), exits(0));
    EXPECT_EQ(accuracy(weights, {"root=some"}), 100);
  }
  EXPECT_EQ(accuracy("run", {"colours.ann_file=../list.txt", "colours.classes=green,red"}), 100);

  // As MMPreTrain would have saved them, with nothing to say which order is true.
  Log silent;
  Weights foreign = read_weights(scratch / "a.pth", silent);
  foreign.has_true_order = false;
  scratch.write("b.pth", pth_bytes(foreign));
  EXPECT_THAT(train("scores", {}, {"test", "--checkpoint", "b.pth"}), exits(2, "in doubt"));
  ASSERT_THAT(trainer({"export", "--checkpoint", "b.pth", "--out", "c.pth", "--classes", "red",
                       "blue", "green"}),
              exits(0));
  EXPECT_EQ(accuracy("c.pth", {}), 100);
}

TEST_F(Colours, WhatCanTeachNothingIsRefusedByCheckAndByARun) {
  add("black", {"cat", "dog"});
  add("one", {"red"});
  for (const auto& [option, message] :
       Named<std::string>{{"root=black", "black all over"},
                          {"root=one", "nothing to tell apart"},
                          {"model.head.num_classes=80", "has 80 classes"},
                          {"load_from=absent.pth", "absent.pth"}}) {
    EXPECT_THAT(train("run", {option}, {"check"}), exits(2, message));
    EXPECT_THAT(train("run", {option}), exits(2, message));
  }
}

TEST_F(Colours, AResumeNoticesOtherImagesUnderTheSameNames) {
  ASSERT_THAT(train("run", {"train_cfg.max_iters=1"}), exits(0));
  paint("data/red/200.png", {9, 9, 9});
  EXPECT_THAT(resume("run"), exits(2, "the contents of their files have changed"));
}

TEST_F(Colours, APredictionLeavesOutTheAugmentations) {
  const Words augmented{"train_cfg.max_iters=5",
                        "train_dataloader.dataset.pipeline=[{type: LoadImageFromFile}, {type: "
                        "RandomCrop, crop_size: 4, padding: 2}, {type: ColorJitter, brightness: "
                        "[0.1, 0.2]}]"};
  ASSERT_THAT(train("validated", augmented), exits(0));
  ASSERT_THAT(train("not", augmented + Words{"val_dataloader=null"}), exits(0));
  const auto predict = [&](const std::string& run) {
    EXPECT_THAT(trainer({"predict", "--checkpoint", run, "--no-pictures", "data/red/200.png"}),
                exits(0));
    return contents_of(scratch / "predictions/predictions.jsonl");
  };
  EXPECT_EQ(predict("not"), predict("validated"));
}

TEST_F(Colours, TheSamplesOfAShortMicroBatchWeighAsMuchAsTheOthers) {
  ASSERT_THAT(
      train(
          "run",
          {"train_dataloader.batch_size=5", "train_dataloader.sampler.shuffle=false",
           "optim_wrapper={_delete_: true, accumulative_counts: 2, optimizer: {type: SGD, lr: 1}}",
           "train_cfg={_delete_: true, max_epochs: 1}",
           "model.head.init_cfg={type: Constant, layer: Linear, val: 0}"}),
      exits(0));
  // The classes are of one size, so from a head of zeros their gradients cancel.
  EXPECT_LT(read_checkpoint(checkpoint("run"))
                .part(Checkpoint::kModel)
                .tensors.at("head.fc.bias")
                .abs()
                .max()
                .item<double>(),
            1e-6);
}

class MoreClasses : public TrainerTest {
 protected:
  // Trains `fixture` for a step, and starts from that at a rate of zero with `changes`. Returns the
  // tensor `name` of both.
  std::pair<at::Tensor, at::Tensor> fine_tune(const std::string& fixture, const Words& changes,
                                              const std::string& name) {
    config = source_path("tests/fixtures/" + fixture);
    const Words brief{"train_cfg={_delete_: true, max_iters: 2}", "val_dataloader=null"};
    EXPECT_THAT(train("first", brief), exits(0));
    EXPECT_THAT(
        train("second", brief + changes + Words{"load_from=first", "optim_wrapper.optimizer.lr=0"}),
        exits(0, "by name"));
    const auto tensor_of = [&](const char* run) {
      return read_checkpoint(checkpoint(run)).part(Checkpoint::kModel).tensors.at(name);
    };
    return {tensor_of("first"), tensor_of("second")};
  }

  static constexpr const char* kShapes =
      "train_dataloader.dataset.metainfo.classes=star,triangle,square,disc";
};

TEST_F(MoreClasses, RetinaNetKeepsEachAnchorsRows) {
  const auto [before, after] =
      fine_tune("tiny_retinanet.yaml", {kShapes}, "net.bbox_head.retina_cls.weight");
  EXPECT_TRUE(
      after.unflatten(0, {-1, 4}).narrow(1, 1, 3).flip(1).equal(before.unflatten(0, {-1, 3})));
}

TEST_F(MoreClasses, FasterRcnnKeepsItsBackgroundLast) {
  const auto [before, after] =
      fine_tune("tiny_faster_rcnn.yaml", {kShapes}, "net.roi_head.bbox_head.fc_cls.weight");
  EXPECT_TRUE(after.index_select(0, at::tensor({3, 2, 1, 4})).equal(before));
}

TEST_F(MoreClasses, CrnnKeepsItsCharactersAndItsBlank) {
  const auto [before, after] =
      fine_tune("tiny_crnn.yaml", {"net.decoder.dictionary.characters=x0123456789"},
                "net.decoder.decoder.1.embedding.weight");
  EXPECT_TRUE(after.narrow(0, 1, 11).equal(before));
}

class UselessAnchors : public TrainerTest {};

TEST_F(UselessAnchors, AreRefusedInAnImage) {
  config = source_path("tests/fixtures/tiny_faster_rcnn.yaml");
  EXPECT_THAT(train("run", {"net.rpn_head.anchor_generator.scales=[64]"}),
              exits(2, "no box that an anchor could match"));
}

TEST_F(UselessAnchors, AreRefusedInSpace) {
  config = source_path("tests/fixtures/tiny_mvxnet.yaml");
  EXPECT_THAT(train("run", {"net.pts_bbox_head.anchor_generator.sizes=[[390,160,156]]"}),
              exits(2, "no anchor can be matched"));
  EXPECT_THAT(train("run", {"net.pts_bbox_head.assign_per_class=true",
                            "train_dataloader.dataset.metainfo.classes=Car,Pedestrian",
                            "net.train_cfg.pts.assigner=[{pos_iou_thr: 0.5, neg_iou_thr: 0.3}, "
                            "{pos_iou_thr: 0.5, neg_iou_thr: 0.3}]"}),
              exits(2, "the class Car has the anchor [1.2, 0.6, 1.7]"));
}

}  // namespace
}  // namespace keel
