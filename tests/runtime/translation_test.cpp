// MMCV 1.x's configs. tests/parity_mmcv1 compares their training with the old toolboxes'.
#include "keel/models.h"
#include "runtime/config/writer.h"
#include "runtime/engine/requirements.h"
#include "runtime/optim/schedule.h"
#include "runtime/runtime.h"
#include "tests/support/expect.h"
#include "tests/support/scratch.h"

namespace keel {
namespace {

constexpr const char* kOldDetector = R"(norm = dict(mean=[10.2, 20, 30], std=[2, 2, 2])
model = dict(type='RetinaNet', pretrained='torchvision://resnet18', backbone=dict(type='ResNet', depth=18))
load = [dict(type='LoadImageFromFile'), dict(type='LoadAnnotations')]
data = dict(
    samples_per_gpu=4,
    train=dict(type='CocoDataset', ann_file='a.json', img_prefix='a/', classes=('cat',), pipeline=load + [
        dict(type='Resize', img_scale=[(480, 1333), (800, 1333)]),
        dict(type='RandomCrop', crop_size=(30, 40)),
        dict(type='Normalize', **norm), dict(type='Pad', size_divisor=32),
        dict(type='DefaultFormatBundle'), dict(type='Collect', keys=['img'])]),
    val=dict(type='CocoDataset', data_root='root', ann_file='b.json', pipeline=[load[0], dict(
        type='MultiScaleFlipAug', img_scale=(640, 480), flip=False, transforms=[
            dict(type='Resize'), dict(type='RandomFlip'),
            dict(type='Normalize', to_rgb=True, **norm), dict(type='Pad', size_divisor=32)])]))
evaluation = dict(interval=2, metric='bbox', save_best='bbox_mAP')
optimizer = dict(type='SGD', lr=0.1, paramwise_cfg=dict(bias_lr_mult=2))
optimizer_config = dict(grad_clip=dict(max_norm=35))
lr_config = dict(policy='poly', min_lr=0.02, warmup='linear', warmup_iters=3, warmup_ratio=0.4)
total_epochs = 4
gpu_ids = range(0, 1)
)";

class Translation : public testing::Test {
 protected:
  Translation() {
    register_runtime(registry);
    register_models(registry);
  }

  Node translated(const std::vector<std::string>& assignments = {},
                  const std::string& text = kOldDetector) {
    std::vector<Override> overrides;
    overrides.reserve(assignments.size());
    for (const std::string& assignment : assignments)
      overrides.push_back(parse_override(assignment));
    scratch.write("old.py", text);
    return load_config_file(scratch / "old.py", overrides).settings();
  }

  static std::string at(const Node& config, std::string_view path) {
    const Node* node = config.find(path);
    return node ? to_inline_yaml(*node) : "nothing";
  }

  std::string lacks(const std::vector<std::string>& assignments) {
    return refusal([&] { require_training_components(translated(assignments), registry); });
  }

  Registry registry;
  Scratch scratch;
};

TEST_F(Translation, KeepsTheMeaningOfNamesThatChanged) {
  EXPECT_EQ(at(translated({"model.decode_head.loss_decode=[{type: DiceLoss}]"}),
               "model.decode_head.loss_decode.0.type"),
            "ClasswiseDiceLoss");
  EXPECT_EQ(at(translated({"optimizer.constructor=TSMOptimizerConstructor"}),
               "optim_wrapper.constructor"),
            "TSMOptimWrapperConstructor");
}

TEST_F(Translation, MovesEachSectionAndTurnsEachSize) {
  const Node config = translated();
  require_training_components(config, registry);
  for (const auto& [path, value] : Named<std::string>{
           {"default_scope", "mmdet"},
           {"model.backbone.init_cfg.checkpoint", "torchvision://resnet18"},
           {"model.data_preprocessor.bgr_to_rgb", "true"},
           {"model.data_preprocessor.pad_size_divisor", "32"},
           {"train_dataloader.batch_size", "4"},
           {"train_dataloader.dataset.metainfo.classes", "[cat]"},
           {"train_dataloader.dataset.filter_cfg.filter_empty_gt", "true"},
           {"train_dataloader.dataset.pipeline.2.scale", "[[1333, 480], [1333, 800]]"},
           {"train_dataloader.dataset.pipeline.2.keep_ratio", "true"},
           {"train_dataloader.dataset.pipeline.3.crop_size", "[40, 30]"},
           {"train_dataloader.dataset.pipeline.4", "nothing"},
           {"val_dataloader.batch_size", "nothing"},
           {"val_dataloader.dataset.pipeline.1.scale", "[640, 480]"},
           {"val_dataloader.dataset.pipeline.2", "nothing"},
           {"val_evaluator.0.ann_file", "root/b.json"},
           {"optim_wrapper.paramwise_cfg.bias_lr_mult", "2"},
           {"optim_wrapper.clip_grad.max_norm", "35"},
           {"train_cfg.max_epochs", "4"},
           {"train_cfg.val_interval", "2"},
           {"default_hooks.checkpoint.save_best", "coco/bbox_mAP"}}) {
    EXPECT_EQ(at(config, path), value) << path;
  }
}

TEST_F(Translation, WhatItPrintsIsAConfigOfTodayWithTheSameMeaning) {
  const std::string printed = to_yaml(translated({"data.train.ann_file='$${odd}.json'"}));
  EXPECT_THAT(printed, mentions("$${odd}.json"));
  EXPECT_EQ(to_yaml(load_config_text(printed, "new.yaml", {}).settings()), printed);
}

TEST_F(Translation, TakesOverridesInEitherSchema) {
  const Node config =
      translated({"data.samples_per_gpu=8", "train_cfg.max_epochs=9",
                  "train_dataloader.dataset.pipeline.3.crop_size=[1,2]", "fp16.loss_scale=64"});
  EXPECT_EQ(at(config, "train_dataloader.batch_size"), "8");
  EXPECT_EQ(at(config, "train_cfg.max_epochs"), "9");
  EXPECT_EQ(at(config, "train_dataloader.dataset.pipeline.3.crop_size"), "[1, 2]");
  EXPECT_EQ(at(config, "optim_wrapper.type") + at(config, "optim_wrapper.loss_scale"),
            "AmpOptimWrapper64");
  EXPECT_THAT(refusal([&] { translated({"lr_confg.warmup=exp"}); }), mentions("lr_config"));
}

TEST_F(Translation, AnErrorNamesTheUsersOwnLineAndKey) {
  std::string text = kOldDetector;
  text.replace(text.find("gpu=4"), 5, "gpu=0");
  const Node config = translated({}, text);
  EXPECT_THAT(refusal([&] {
                Options(config).section("train_dataloader").get<std::int64_t>("batch_size", kCount);
              }),
              mentions("old.py:5 (data.samples_per_gpu)"));
}

TEST_F(Translation, PaddingAfterNormalizeHasTheMeanColour) {
  const Node config =
      translated({"data.train.pipeline.5.size_divisor=None", "data.train.pipeline.5.size=(50,60)"});
  EXPECT_EQ(at(config, "train_dataloader.dataset.pipeline.4.size"), "[60, 50]");
  EXPECT_EQ(at(config, "train_dataloader.dataset.pipeline.4.pad_val.img"), "[30.0, 20.0, 10.0]");
}

TEST_F(Translation, ListsEveryFormThatKeelLacks) {
  EXPECT_THAT(
      lacks({"data.val.pipeline.1.flip=True", "data.val.pipeline.1.transforms.2.std=[1,1,1]",
             "lr_config.policy=YOLOX", "data.train.pipeline.6.type=PhotoMetricDistortion"}),
      mentions("lacks 4", "MultiScaleFlipAug with several scales or a flip",
               "Normalize with other values than in training", "YOLOXLrUpdaterHook",
               "PhotoMetricDistortion after Normalize"));
}

TEST_F(Translation, TheWarmUpMultipliesAScheduleThatCountsEpochs) {
  const Node config = translated();
  Schedule schedule(Options(config), registry, {{true, 8, 2}}, {{0.1, 0}});
  for (std::int64_t step = 0;
       const double rate : {0.1 * 0.4, 0.1 * 0.6, 0.08 * 0.8, 0.08, 0.06, 0.06, 0.04, 0.04}) {
    EXPECT_NEAR(schedule.at(++step)[0].lr, rate, 1e-15) << step;
  }
}

// Whatever stands in the place of any one value, the answer is a config or an InputError.
TEST_F(Translation, SurvivesAnyValueInAnyPlace) {
  const std::vector<std::string> values{"None",
                                        "0",
                                        "-1",
                                        "1.5",
                                        "text",
                                        "[]",
                                        "[1]",
                                        "[[1]]",
                                        "[[],[]]",
                                        "{}",
                                        "{type: ConcatDataset}",
                                        "[{type: Pad}]",
                                        "True"};
  const std::vector<std::string> paths{"model",
                                       "model.backbone",
                                       "model.type",
                                       "model.decode_head",
                                       "data.train",
                                       "data.val",
                                       "data.train.ann_file",
                                       "data.train.datasets",
                                       "data.train.dataset",
                                       "data.train.pipeline",
                                       "data.train.pipeline.2.img_scale",
                                       "data.train.pipeline.4.mean",
                                       "data.train.pipeline.4.std",
                                       "data.train.pipeline.5.pad_val",
                                       "data.val.pipeline.1.img_scale",
                                       "data.val.pipeline.1.transforms",
                                       "data.val_dataloader",
                                       "evaluation",
                                       "evaluation.save_best",
                                       "optimizer",
                                       "optimizer_config",
                                       "lr_config",
                                       "lr_config.policy",
                                       "runner",
                                       "fp16",
                                       "log_config",
                                       "custom_hooks",
                                       "sampler",
                                       "train_cfg"};
  Random random(RandomKey(5));
  int translations = 0;
  for (int trial = 0; trial < 600; ++trial) {
    std::vector<std::string> assignments(1 + random.below(2));
    for (std::string& assignment : assignments) {
      assignment =
          paths[random.below(std::ssize(paths))] + "=" + values[random.below(std::ssize(values))];
    }
    if (trial % 3 == 0) assignments.insert(assignments.begin(), "model.type=ImageClassifier");
    SCOPED_TRACE(fmt::to_string(fmt::join(assignments, " ")));
    try {
      translations += translated(assignments).child("default_scope") ? 1 : 0;
    } catch (const InputError& error) {
      EXPECT_THAT(error.what(), testing::AnyOf(mentions("old.py"), mentions("--cfg-options")));
    }
  }
  EXPECT_GT(translations, 100);
}

}  // namespace
}  // namespace keel
