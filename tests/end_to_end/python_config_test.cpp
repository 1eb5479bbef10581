#include "tests/support/trainer_test.h"

namespace keel {
namespace {

// With the runtime settings that upstream's configs have.
constexpr const char* kToolboxConfig = R"(
default_scope = 'mmpretrain'
model = dict(
    type='ImageClassifier',
    backbone=dict(type='ResNet_CIFAR', depth=18, num_stages=1, stem_channels=4, base_channels=4))
dataset_type = 'GeneratedShapes'
train_dataloader = dict(
    batch_size=4,
    persistent_workers=True,
    sampler=dict(type='DefaultSampler', shuffle=True),
    dataset=dict(type=dataset_type, size=8, image_size=12))
train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=12)
optim_wrapper = dict(type='OptimWrapper', optimizer=dict(type='SGD', lr=0.02))
auto_scale_lr = dict(enable=False, base_batch_size=16)
default_hooks = dict(
    timer=dict(type='IterTimerHook'),
    logger=dict(type='LoggerHook', interval=1),
    checkpoint=dict(type='CheckpointHook', interval=1),
    visualization=dict(type='DetVisualizationHook'))
env_cfg = dict(mp_cfg=dict(mp_start_method='fork'), dist_cfg=dict(backend='nccl'))
vis_backends = [dict(type='LocalVisBackend')]
visualizer = dict(type='DetLocalVisualizer', vis_backends=vis_backends)
log_processor = dict(type='LogProcessor', window_size=50, by_epoch=True)
)";

class PythonConfigRun : public TrainerTest {
 protected:
  PythonConfigRun() {
    scratch.write("toolbox/net.py", kToolboxConfig);
    setenv("KEEL_CONFIG_PATH", ("mmpretrain=" + (scratch / "toolbox").string()).c_str(), 1);
  }
  void TearDown() override { unsetenv("KEEL_CONFIG_PATH"); }

  Outcome train_child(const std::string& text, const Words& flags = {}) const {
    const fs::path child = scratch.write("a.py", "_base_ = 'mmpretrain::net.py'\n" + text);
    return trainer(Words{"--config", child, "--work-dir", scratch / "run", "--device", "cpu"} +
                   flags);
  }
};

TEST_F(PythonConfigRun, TrainsOnRanksAndResumesFromItsResolvedConfig) {
  EXPECT_THAT(
      train_child("_base_.train_cfg.max_epochs = 1\nexperiment_name = '${HOME}'", {"--nproc", "2"}),
      exits(0, "no effect in this run: experiment_name, env_cfg.mp_cfg", "visualizer",
            "train_dataloader.persistent_workers", "default_hooks.visualization"));
  EXPECT_THAT(trainer({"--config", scratch / "run/config.yaml", "--resume", "--cfg-options",
                       "train_cfg.max_epochs=2"}),
              exits(0, "Resuming", "Finished at step 2"));
}

TEST_F(PythonConfigRun, ListsWhatKeelLacksBeforeItStarts) {
  EXPECT_THAT(train_child("model = dict(backbone=dict(type='Odd'))\n"
                          "custom_hooks = [dict(type='OddHook')]"),
              exits(2, "a.py:2: the backbone 'Odd'", "a.py:3: the hook 'OddHook'"));
  EXPECT_FALSE(fs::exists(scratch / "run"));
}

constexpr const char* kLazyConfig = R"(
import torch
from mmengine.optim import AmpOptimWrapper, LinearLR
from mmengine.runner.loops import EpochBasedTrainLoop
from mmpretrain.datasets import AutoAugment, Invert
from mmpretrain.models import ImageClassifier, ResNet_CIFAR
from torch.nn import GroupNorm

default_scope = None
model = dict(
    type=ImageClassifier,
    backbone=dict(type=ResNet_CIFAR, depth=18, num_stages=1, stem_channels=4, base_channels=4,
                  norm_cfg=dict(type=GroupNorm, num_groups=2)))
train_dataloader = dict(
    batch_size=4,
    dataset=dict(type='GeneratedShapes', size=8, image_size=12,
                 pipeline=[dict(type=AutoAugment, policies=[[dict(type=Invert, prob=0.5)]])]))
train_cfg = dict(type=EpochBasedTrainLoop, max_epochs=12)
optim_wrapper = dict(
    type=AmpOptimWrapper, dtype=torch.bfloat16, optimizer=dict(type=torch.optim.SGD, lr=0.02))
param_scheduler = [dict(type=LinearLR, by_epoch=False, end=2)]
)";

class LazyConfigRun : public PythonConfigRun {
 protected:
  LazyConfigRun() { scratch.write("toolbox/lazy.py", kLazyConfig); }

  Outcome train_lazy(const std::string& text) const {
    const fs::path child = scratch.write(
        "a.py", "with read_base():\n  from mmpretrain.configs.lazy import *\n" + text);
    return trainer({"--config", child, "--work-dir", scratch / "run", "--device", "cpu"});
  }
};

TEST_F(LazyConfigRun, TrainsAndResumesFromItsResolvedConfig) {
  EXPECT_THAT(train_lazy("train_cfg.update(max_epochs=1)"), exits(0, "Finished at step 2"));
  EXPECT_THAT(trainer({"--config", scratch / "run/config.yaml", "--resume", "--cfg-options",
                       "train_cfg.max_epochs=2"}),
              exits(0, "Resuming", "Finished at step 4"));
}

TEST_F(LazyConfigRun, TakesNoClassForItsNamesake) {
  const Named<std::string> cases{
      {"mine.nets.ResNet_CIFAR", "model.backbone"},
      {"mine.EpochBasedTrainLoop", "train_cfg"},
      {"mine.optim.AmpOptimWrapper", "optim_wrapper"},
      {"torch.optim.lr_scheduler.LinearLR", "param_scheduler[0]"},
      {"mmdet.Invert", "train_dataloader.dataset.pipeline[0].policies[0][0]"}};
  for (const auto& [type, place] : cases) {
    const std::string package = type.substr(0, type.find('.'));
    EXPECT_THAT(train_lazy(fmt::format("import {}\n{}.type = {}", package, place, type)),
                exits(2, "a.py:4", type.substr(type.rfind('.') + 1)));
  }
}

}  // namespace
}  // namespace keel
