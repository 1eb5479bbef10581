// Top-level keys that nothing reads.

#include "runtime/config/writer.h"
#include "tests/support/expect.h"
#include "tests/support/scratch.h"

namespace keel {
namespace {

class HelperKeys : public testing::Test {
 protected:
  HelperKeys() {
    scratch.write("base.py", "root = 'old'\nspare = 1\nmodel = dict(path=root + '/a', n=2)");
    scratch.write("base.yaml",
                  "train: {images: a, list: b}\nmodel: {a: '${train.images}', b: '${train.list}'}");
  }

  std::string settings(const std::string& name, const std::string& text) const {
    return to_inline_yaml(load_config_file(scratch.write(name, text)).settings());
  }
  std::string refused(const std::string& name, const std::string& text) const {
    return refusal([&] { settings(name, text); });
  }

  Scratch scratch;
};

TEST_F(HelperKeys, OneThatNothingReadsIsRefusedWithTheSettingThatWasMeant) {
  EXPECT_THAT(refused("a.py", "_base_ = 'base.py'\nepoch = 2"),
              mentions("a.py:2", "'epoch'", "train_cfg.max_epochs"));
  EXPECT_THAT(refused("a.yaml", "_base_: base.py\nlr: 1e-4\nwarmup: 2"),
              mentions("a.yaml:2", "optim_wrapper.optimizer.lr", "a.yaml:3", "'warmup'"));
  EXPECT_THAT(refused("a.json", R"({"model": {"n": 2}, "epochs": 2})"), mentions("'epochs'"));
  EXPECT_THAT(refused("a.yaml", "_base_: base.yaml\ntrain: {image: c}"),
              mentions("a.yaml:2", "mean 'train.images'"));
}

TEST_F(HelperKeys, OneThatABaseHasUsedCannotBeSetAgainToNoEffect) {
  for (const auto& [name, text] :
       Named<std::string>{{"a.py", "_base_ = 'base.py'\nroot = 'new'"},
                          {"b.py", "_base_ = 'base.py'\n_base_.root = 'new'"},
                          {"a.yaml", "_base_: base.py\nroot: new"}}) {
    EXPECT_THAT(refused(name, text), mentions(name + ":2", "'root'", "already used", "model.path"));
  }
  EXPECT_EQ(settings("a.py", "_base_ = 'base.py'\nroot = 'new'\nmodel = dict(path=root)"),
            "{model: {path: new, n: 2}}");
}

TEST_F(HelperKeys, HarmlessOnesLoadAndAreNotSaved) {
  EXPECT_EQ(settings("a.py", "_base_ = 'base.py'\nroot = 'old'\ntta_model = 1\nresume_from = None"),
            "{model: {path: old/a, n: 2}}");
  EXPECT_EQ(settings("a.yaml", "norm: &n {type: BN}\nmodel: {<<: *n, type: GN}"),
            "{model: {type: GN}}");
  scratch.write("mmdet/.mim/configs/old.py", "runner = dict(max_epochs=20)\nmodel = 1");
  EXPECT_EQ(settings("a.py", "_base_ = 'mmdet/.mim/configs/old.py'"), "{model: 1}");
}

TEST_F(HelperKeys, TheSettingThatUsesOneMayBeReplacedUnlessBothAreSetTogether) {
  const auto file = scratch.write("run.yaml", "epochs: 3\ntrain_cfg: {max_epochs: '${epochs}'}");
  const std::string longer = "{train_cfg: {max_epochs: 9}}";
  EXPECT_EQ(
      to_inline_yaml(load_config_file(file, {parse_override("train_cfg.max_epochs=9")}).settings()),
      longer);
  const std::string child = "_base_: run.yaml\ntrain_cfg: {max_epochs: 9}\n";
  EXPECT_EQ(settings("a.yaml", child), longer);
  EXPECT_THAT(refused("a.yaml", child + "epochs: 5"), mentions("a.yaml:3", "'epochs'"));
}

TEST_F(HelperKeys, TheRecordOfARunLoadsWhateverVariablesItHas) {
  const std::string record = "epochs: 3\ntrain_cfg: {max_epochs: 9}";
  scratch.write("run/checkpoints/last/manifest.json", "{}");
  for (const char* name : {"run/checkpoints/last/config.yaml", "run/config.yaml"}) {
    EXPECT_EQ(settings(name, record), "{train_cfg: {max_epochs: 9}}");
  }
  EXPECT_THAT(refused("run/config.yaml", "epochs: 20\ntrain_cfg: {max_epochs: 9}"),
              mentions("'epochs'"));
}

TEST_F(HelperKeys, AConfigThatWasWrittenOutLoadsUntilItsVariablesAreEdited) {
  const std::string sections =
      "steps: [1, 2]\nhalf: 6\nmodel: {steps: [1, 2], path: data/a}\ntrain_cfg: {max_epochs: 12}\n";
  EXPECT_THAT(settings("a.yaml", sections + "epochs: 12\ndata_root: data"),
              testing::StartsWith("{model:"));
  EXPECT_THAT(refused("a.yaml", sections + "epochs: 2\ndata_root: mine"),
              mentions("'epochs'", "'data_root'"));
}

}  // namespace
}  // namespace keel
