#include "runtime/weights/weights_file.h"
#include "tests/support/trainer_test.h"

namespace keel {
namespace {

class Export : public TrainerTest {
 protected:
  void SetUp() override { ASSERT_THAT(train("run", {"train_cfg.max_epochs=1"}), exits(0)); }

  Outcome export_to(const std::string& out, const Words& flags = {}) const {
    return trainer(Words{"export", "--checkpoint", "run", "--out", out} + flags);
  }

  Weights exported(const std::string& name) const {
    return parse_weights(contents_of(scratch / name), name);
  }
};

TEST_F(Export, WritesTheWeightsThatValidationScored) {
  ASSERT_THAT(export_to("out/w.pth"), exits(0, "EMA's average"));
  ASSERT_THAT(train("tested", {}, {"test", "--checkpoint", "out/w.pth"}), exits(0, "100.0%"));
  EXPECT_EQ(series("tested", "test", "loss"), series("run", "val", "loss"));

  ASSERT_THAT(trainer({"export", "--checkpoint", "out/w.pth", "--out", "w.safetensors"}), exits(0));
  EXPECT_TRUE(safetensors_bytes({exported("w.safetensors").tensors}) ==
              contents_of(checkpoint("run") / "model.safetensors"));
  EXPECT_EQ(exported("w.safetensors").class_names, exported("out/w.pth").class_names);

  Weights weights = exported("out/w.pth");
  ASSERT_EQ(weights.class_names.size(), 5);
  std::ranges::reverse(weights.class_names);
  scratch.write("reversed.pth", pth_bytes(weights));
  ASSERT_THAT(train("reversed", {}, {"test", "--checkpoint", "reversed.pth"}), exits(0));
  EXPECT_NE(series("reversed", "test", "loss"), series("run", "val", "loss"));
}

TEST_F(Export, ReplacesNothingUnasked) {
  scratch.write("w.pth", "precious");
  EXPECT_THAT(export_to("w.pth"), exits(2, "--force"));
  EXPECT_EQ(contents_of(scratch / "w.pth"), "precious");
  EXPECT_THAT(export_to("w.pth", {"--force"}), exits(0));
  EXPECT_FALSE(exported("w.pth").tensors.empty());
  EXPECT_THAT(export_to(checkpoint("run") / "model.safetensors", {"--force"}),
              exits(2, "part of a checkpoint"));
  EXPECT_THAT(export_to("w.engine"), exits(2, ".pth, .pt or .safetensors"));
}

TEST_F(Export, ItsFileStartsARunWithAnotherHeadOrFillsABackbone) {
  ASSERT_THAT(export_to("w.pth"), exits(0));
  EXPECT_THAT(
      train("tuned", {"train_cfg.max_epochs=1", "load_from=w.pth", "net.head.mid_channels=[9]"}),
      exits(0, "warning", "Of another shape", "resumes nothing"));

  const auto fill = [&](const std::string& more) {
    return train("filled", {"train_cfg.max_epochs=1",
                            "net.backbone.init_cfg={type: Pretrained, checkpoint: w.pth" + more});
  };
  EXPECT_THAT(fill("}"), exits(2, "`prefix: net.backbone`"));
  EXPECT_THAT(fill(", prefix: net.backbone.}"), exits(0, "100.0% of the values"));
}

}  // namespace
}  // namespace keel
