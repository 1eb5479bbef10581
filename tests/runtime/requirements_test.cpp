#include "runtime/engine/requirements.h"

#include "keel/models.h"
#include "runtime/runtime.h"
#include "tests/support/expect.h"

namespace keel {
namespace {

class Requirements : public testing::Test {
 protected:
  Requirements() {
    register_runtime(registry);
    register_models(registry);
  }

  void require(const std::string& yaml) const {
    require_training_components(InlineConfig(yaml).root, registry);
  }

  Registry registry;
};

TEST_F(Requirements, ListsEveryMissingComponentOnce) {
  const std::string yaml = R"(default_scope: mmpretrain
model:
  type: ImageClassifier
  backbone: {type: Swin}
  aux_head: [{type: OddHead, loss_aux: {type: OddLoss}}]
train_dataloader:
  dataset:
    type: RepeatDataset
    dataset: {type: OddData, pipeline: [{type: RandomFlip}, {type: Odd}, {type: Odd}]}
val_dataloader: {dataset: {type: OddData}}
val_evaluator: [{type: Acuracy}]
optim_wrapper: {_scope_: mmseg, optimizer: {type: Lion}}
param_scheduler: {type: OddLR}
default_hooks: {logger: {type: OddLogger}}
custom_hooks: [{type: OddHook}]
custom_imports: {imports: [odd]}
)";
  EXPECT_THAT(
      refusal([&] { require(yaml); }),
      mentions("lacks 10 of", "test.yaml:4: the backbone 'Swin' in model.backbone",
               "test.yaml:5: the head 'OddHead' in model.aux_head.0", "the loss 'OddLoss'",
               "test.yaml:9: the dataset 'OddData'",
               "'Odd' in train_dataloader.dataset.dataset.pipeline.1",
               "test.yaml:11: the metric 'Acuracy' in val_evaluator.0. Did you mean 'Accuracy'?",
               "'Lion'", "'OddLR'", "'OddLogger'", "'OddHook'", "custom_imports"));
}

TEST_F(Requirements, FollowsScopes) {
  require("train_dataloader: {dataset: {type: GeneratedShapes, pipeline: [{type: RandomCrop}]}}");
  EXPECT_THAT(refusal([&] { require("default_scope: mmseg\nmodel: {type: ImageClassifier}"); }),
              mentions("not in the scope 'mmseg'", "mmpretrain.ImageClassifier"));
  require(
      "default_scope: mmseg\n"
      "model: {_scope_: mmpretrain, type: ImageClassifier, head: {type: LinearClsHead}}");
}

TEST_F(Requirements, LeavesOutWhatIsNoComponentOrIsNotUsed) {
  const std::string yaml = R"(
model:
  type: ImageClassifier
  data_preprocessor: {type: ClsDataPreprocessor}
  backbone: {type: mmpretrain.ResNet, norm_cfg: {type: BN}, init_cfg: [{type: Kaiming}]}
  roi_layer: {type: RoIAlign}
  test_cfg: {nms: {type: nms}}
train_dataloader: {sampler: {type: DefaultSampler}, dataset: {type: GeneratedShapes}}
train_cfg: {type: EpochBasedTrainLoop}
optim_wrapper: {type: OptimWrapper, clip_grad: {type: norm}}
default_hooks: {timer: {type: IterTimerHook}, visualization: {type: DetVisualizationHook}}
visualizer: {type: DetLocalVisualizer}
tta_model: {type: DetTTAModel}
val_cfg: null
val_dataloader: {dataset: {type: OddVal}}
test_dataloader: {dataset: {type: OddTest}}
)";
  require(yaml);
  EXPECT_THAT(
      refusal([&] { require_testing_components(InlineConfig(yaml).root, "test", registry); }),
      mentions("lacks 1 of", "OddTest"));
}

}  // namespace
}  // namespace keel
