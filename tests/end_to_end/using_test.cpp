// Plugins, TorchScript and `trainer predict`.

#include <torch/csrc/jit/api/module.h>

#include "tests/support/mask_png.h"
#include "tests/support/trainer_test.h"

namespace keel {
namespace {

using Using = TrainerTest;

TEST_F(Using, APluginAddsComponentsOnEveryRank) {
  const std::string plugin = binary_path("lib/libtest_plugin.so");
  const Words hook{"custom_hooks=[{type: Greeter, name: Ada}]"};
  EXPECT_THAT(train("run", hook), exits(2, "Greeter"));
  EXPECT_THAT(train("run", hook, {"--plugin", plugin, "--nproc", "2"}),
              exits(0, "Ada saw 9 steps"));
  EXPECT_THAT(trainer({"list", "--plugin", scratch.write("a.so", "text")}),
              exits(2, "a.so: cannot be loaded"));
  EXPECT_THAT(trainer({"list", "--plugin", binary_path("lib/libkeel_models.so")}),
              exits(2, "not a plugin"));
}

// A convolution, BatchNorm and dropout, as torch.jit.script would save them.
void save_script(const fs::path& file, const char* norm_mode) {
  torch::jit::Module norm("BatchNorm2d");
  norm.register_attribute("training", c10::BoolType::get(), true);
  norm.register_buffer("running_mean", at::zeros({4}));
  norm.register_buffer("running_var", at::ones({4}));
  norm.register_buffer("num_batches_tracked", at::zeros({}, at::kLong));
  norm.define(fmt::format(R"(
def forward(self, x):
    return torch.batch_norm(x, None, None, self.running_mean, self.running_var, {}, 0.1, 1e-5, False)
)",
                          norm_mode));
  torch::jit::Module net("Net");
  net.register_attribute("training", c10::BoolType::get(), true);
  net.register_parameter("weight", at::arange(108.F).sin().view({4, 3, 3, 3}).requires_grad_(),
                         false);
  net.register_module("norm", norm);
  net.define(R"(
def forward(self, x):
    y = torch.relu(self.norm.forward(torch.conv2d(x, self.weight)))
    return y, torch.dropout(y, 0.3, self.training)
)");
  net.save(file);
}

TEST_F(Using, ATorchScriptBackboneTrainsAndResumesExactlyOnceItIsAllowed) {
  save_script(scratch / "net.pt", "self.training");
  const Words script{"net.backbone={_delete_: true, type: TorchScriptBackbone, path: net.pt}",
                     "custom_hooks=[]"};
  const Words allow{"--allow-code"};
  EXPECT_THAT(train("whole", script), exits(2, "runs code from a file", "--allow-code"));
  ASSERT_THAT(train("whole", script, allow), exits(0));
  const TensorMap weights = read_checkpoint(checkpoint("whole")).part("model").tensors;
  const at::Tensor moved = weights.at("net.backbone.weight").flatten() - at::arange(108.F).sin();
  EXPECT_THAT(moved.abs().max().item<double>(),
              testing::AllOf(testing::Gt(1e-3), testing::Lt(0.5)));
  EXPECT_EQ(weights.at("net.backbone.norm.num_batches_tracked").item<int>(), 18);

  ASSERT_THAT(train("parts", script + Words{"train_cfg.max_epochs=1"}, allow), exits(0));
  ASSERT_THAT(resume("parts", script, allow), exits(0));
  expect_same_state(checkpoint("whole"), checkpoint("parts"));
  ASSERT_THAT(
      train("pair", script + Words{"runtime.global_batch_size=8"}, allow + Words{"--nproc", "2"}),
      exits(0));
  expect_close_losses("whole", "pair", 1e-4);

  save_script(scratch / "net.pt", "True");
  EXPECT_THAT(train("traced", script, allow), exits(2, "traced in training mode"));
  scratch.write("net.pt", "weights, perhaps");
  EXPECT_THAT(train("other", script, allow), exits(2, "net.pt: not a TorchScript module"));
}

TEST_F(Using, PredictGoesOnPastABadFileAndOverwritesNoInput) {
  ASSERT_THAT(train("run", {"model=${net}"}), exits(0, "report.html"));
  const std::string image = png_of_values(std::vector<int>(600, 90), 30);
  scratch.write("photos/a/cat.png", image);
  scratch.write("photos/b/cat.png", image);
  scratch.write("photos/broken.jpg", "text");
  const Words command{"predict", "--checkpoint", "run", "photos", "--out", "photos/a"};
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(trainer(command), exits(2, "error: photos/broken.jpg", "2 of 3 inputs"));
  }
  const Words lines = read_lines(scratch / "photos/a/predictions.jsonl");
  ASSERT_EQ(lines.size(), 2);
  const Json second = Json::parse(lines[1]);
  EXPECT_EQ(second.at("input"), "photos/b/cat.png");
  EXPECT_EQ(second.at("picture"), "photos/a/cat-2.prediction.png");
  EXPECT_EQ(second.at("class"), second.at("top").at(0).at("class"));
  EXPECT_TRUE(fs::exists(scratch / "photos/a/cat-2.prediction.png"));
  EXPECT_TRUE(contents_of(scratch / "photos/a/cat.png") == image);
}

}  // namespace
}  // namespace keel
