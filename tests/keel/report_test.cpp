#include "keel/models.h"
#include "runtime/report/chart.h"
#include "runtime/report/markup.h"
#include "tests/keel/own_model.h"

namespace keel {
namespace {

using Report = OwnModelTest;
using testing::Not;

TEST_F(Report, FollowsARunThroughAStopAFailureAndItsEnd) {
  const auto page = [&] { return contents_of(scratch / "run/report.html"); };
  const Config lenient =
      config("run").set("model.nan_at", 12).set("default_hooks.report.interval_seconds", 0);
  {
    Trainer trainer(lenient, environment);
    trainer.step();
    EXPECT_THAT(page(), mentions("Running at step", "http-equiv=refresh"));
    for (int i = 0; i < 8; ++i) trainer.step();
  }
  EXPECT_THAT(page(), mentions("Stopped at step 9 of 24", "Scores after step 8", "loss_own"));
  EXPECT_THROW(Trainer(lenient, environment, Start::resume).run(), NumericalError);
  EXPECT_THAT(page(), mentions("Failed at step 11", "Scores after step 8", "step_00000012",
                               "loss_own is nan", "waiting for data"));
  EXPECT_THAT(page(), Not(mentions("http-equiv=refresh")));
  EXPECT_EQ(std::distance(fs::directory_iterator(scratch / "run/tensorboard"), {}), 2);
}

TEST_F(Report, CanBeTurnedOffAndCannotEndARun) {
  Trainer(config("off").set("default_hooks.report", nullptr), environment).run();
  EXPECT_FALSE(fs::exists(scratch / "off/report.html") || fs::exists(scratch / "off/tensorboard"));

  scratch.write("blocked/tensorboard", "a file");
  std::string warnings;
  environment.logger = [&](LogLevel level, std::string_view line) {
    if (level == LogLevel::warning) warnings += line;
  };
  EXPECT_TRUE(Trainer(config("blocked"), environment).run().is_finished);
  EXPECT_THAT(warnings, mentions("the report is not up to date", "tensorboard"));
}

TEST_F(Report, CountsConfusionsAndShowsNamesAsText) {
  register_models(environment.registry);
  // The classes differ in brightness, but for one image that is labelled wrongly.
  const at::Tensor bright = at::arange(16) % 2;
  const at::Tensor images = (bright * 200).to(at::kByte).view({-1, 1, 1, 1}).expand({-1, 8, 8, 3});
  const at::Tensor labels = bright.clone();
  labels[0] = 1;
  add_samples(environment.registry, "Images",
              Samples::from_rows({{"img", images}, {"gt_label", labels}}, {"<b>&\"x", "plain"}));
  Trainer(config("<i>")
              .set("model", Json::parse(R"({"type": "ImageClassifier", "backbone": {"depth": 18,
                  "type": "ResNet_CIFAR", "num_stages": 1, "stem_channels": 4, "base_channels": 4}})"))
              .set("train_dataloader.dataset.type", "Images")
              .set("val_dataloader.dataset.type", "Images")
              .set("val_evaluator", {{"_delete_", true}, {"type", "Accuracy"}})
              .set("train_cfg", {{"max_epochs", 30}, {"val_interval", 30}})
              .set("default_hooks.checkpoint.interval", 30),
          environment)
      .run();
  const std::string page = contents_of(scratch / "<i>/report.html");
  EXPECT_THAT(page, mentions("<th>&#60;b&#62;&#38;&#34;x</th><td>7</td><td>8</td><td>0.875</td>",
                             "<th>plain</th><td>9</td><td>8</td><td>1.000</td><td>0.889</td>",
                             "Confusion matrix", "data:image/png;base64,iVBORw0KGgo"));
  EXPECT_THAT(page, Not(testing::AnyOf(mentions("<b>&"), mentions("<i>"))));
}

TEST(Markup, EncodesPicturesOfEveryLength) {
  EXPECT_THAT(html::figure({"fooba"}, ""), mentions("base64,Zm9vYmE=\""));
  EXPECT_THAT(html::figure({"foob"}, ""), mentions("base64,Zm9vYg==\""));
  EXPECT_THAT(html::figure({"\xff\xfe\xfd"}, ""), mentions("base64,//79\""));
}

TEST(Markup, ChartsAnyFiniteCurveWithinBounds) {
  Random random(RandomKey(5));
  for (int round = 0; round < 300; ++round) {
    const double scale = std::pow(10, random.uniform(-40, 38)) * (round % 5 == 0 ? 0 : 1);
    const double offset = round % 2 == 0 ? 0 : random.uniform(-1e6, 1e6);
    std::vector<html::Reading> readings(1 + random.below(round % 3 == 0 ? 2 : 2000));
    for (double step = 1; html::Reading& each : readings) {
      each = {step++, offset + scale * random.uniform(-1, 1)};
    }
    const std::string svg = html::chart("x", readings);
    ASSERT_THAT(svg, Not(testing::AnyOf(mentions("nan"), mentions("inf"), mentions(",-"))));
    ASSERT_LT(svg.size(), 10'000);
  }
}

}  // namespace
}  // namespace keel
