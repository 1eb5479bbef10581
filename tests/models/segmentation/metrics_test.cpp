#include "keel/models.h"
#include "models/image/decode_mask.h"
#include "models/image/picture.h"
#include "models/tasks/segmentation/fields.h"
#include "runtime/config/monitor.h"
#include "runtime/engine/metric.h"
#include "runtime/runtime.h"
#include "tests/support/expect.h"
#include "tests/support/scratch.h"

namespace keel::segmentation {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::IsNan;
using testing::Pair;

using Row = std::vector<std::uint8_t>;

// Ranks that take their turns one after another, so only the last hears from all.
class RunningSum final : public ProcessGroup {
 public:
  Pending start_sum(const at::Tensor& tensor) override {
    total_ = total_.defined() ? total_ + tensor : tensor.clone();
    tensor.copy_(total_);
    return [] {};
  }

 private:
  at::Tensor total_;
};

// Its images are one row high.
class MaskMetrics : public testing::Test {
 protected:
  MaskMetrics() {
    register_runtime(registry);
    register_models(registry);
  }

  void save(const std::string& name, const Row& values) const {
    scratch.write(name + ".png", png_file_of(at::tensor(values, at::kByte).view({1, -1, 1})));
  }

  void open(const Named<Row>& masks, const std::string& settings = "metainfo: {classes: 4}",
            const std::string& steps = "{type: LoadAnnotations}") {
    for (const auto& [name, labels] : masks) {
      save("images/" + name, labels);
      save("masks/" + name, labels);
    }
    const InlineConfig config(
        fmt::format("{{type: mmseg.BaseSegDataset, data_root: {}, data_prefix: {{img_path: images, "
                    "seg_map_path: masks}}, img_suffix: .png, pipeline: [{{type: "
                    "LoadImageFromFile}}, {}], {}}}",
                    scratch.path().string(), steps, settings));
    data = registry.build<Dataset>(config.options, {registry, log});
  }

  void open_salient(const Named<Row>& masks) {
    open(masks, "metainfo: {classes: 2}, label_map: {7: 255}",
         "{type: LoadAnnotations, binarize: 128}");
  }

  std::unique_ptr<Metric> metric(const std::string& settings) {
    const InlineConfig config("val_evaluator: {type: mmseg." + settings + "}");
    auto built = registry.build<Metric>(config.options.section("val_evaluator"),
                                        {data->classes(), log, data.get()});
    built->clear();
    return built;
  }

  // With padding, as if the batch had a larger image too. The guess serves as labels and as levels.
  void feed(Metric& metric, std::int64_t index, const Row& guess) const {
    const auto padded = [](const at::Tensor& row) {
      return at::constant_pad_nd(row.view({1, 1, -1}), {0, 2, 0, 1}, 1);
    };
    const Sample sample = data->load(index, RandomKey());
    Batch batch{.names = {sample.name}, .records = {sample.record}};
    if (const at::Tensor* mask = sample.fields.find(kMask)) {
      batch.fields = {{kMask, padded(*mask)}, {kMaskSizes, at::tensor(mask->sizes()).view({1, 2})}};
    }
    const at::Tensor guessed = padded(at::tensor(guess, at::kByte));
    metric.process(batch, {{kPredicted, guessed},
                           {kPredictedSizes, sample.fields.at(kOriginalSize).view({1, 2})},
                           {kForeground, guessed / 255.0}});
  }

  Scalars evaluate(const std::string& settings, const std::vector<Row>& guesses) {
    const auto scorer = metric(settings);
    for (std::int64_t i = 0; const Row& guess : guesses) feed(*scorer, i++, guess);
    ProcessGroup alone;
    Scalars scores = scorer->compute(alone);
    EXPECT_EQ(scores.names(), scorer->names());
    return scores;
  }

  Scalars score(const std::string& settings) {
    return metric(settings)->score_file(scratch / "out");
  }
  std::string output() const { return ", output_dir: " + (scratch / "out").string(); }
  std::vector<std::uint16_t> saved(const std::string& name) const {
    return decode_mask(contents_of(scratch / "out" / name)).values;
  }

  static std::vector<Scalars::Entry> listed(const Scalars& scores) {
    return {scores.begin(), scores.end()};
  }

  Scratch scratch;
  Registry registry;
  Log log;
  std::unique_ptr<Dataset> data;
};

TEST_F(MaskMetrics, IoUSumsAreasOverImagesAndLeavesOutAbsentClasses) {
  open({{"a", {0, 0, 0, 1, 255}}, {"b", {1, 1, 0}}}, "metainfo: {classes: [sky, car, dog, ufo]}");
  // Right, guessed and labelled: sky 2, 2, 4; car 3, 4, 3; dog 0, 1, 0.
  const std::vector<Row> guesses{{0, 0, 1, 1, 3}, {1, 1, 2}};
  log.copy_to_file(scratch / "log");
  EXPECT_THAT(listed(evaluate("IoUMetric, iou_metrics: [mIoU, mDice, mFscore]", guesses)),
              ElementsAre(Pair("mIoU", 41.67), Pair("mAcc", 75), Pair("mDice", 50.79),
                          Pair("mFscore", 76.19), Pair("mPrecision", 58.33), Pair("mRecall", 75),
                          Pair("aAcc", 71.43)));
  log.flush();
  EXPECT_THAT(contents_of(scratch / "log"),
              mentions("car        75.00     100.00", "ufo    undefined"));
  EXPECT_EQ(evaluate("IoUMetric, nan_to_num: 0, prefix: val", guesses).at("val/mIoU"), 31.25);
  EXPECT_EQ(evaluate("IoUMetric, ignore_index: 0", guesses).at("mIoU"), 100);
  EXPECT_EQ(evaluate("IoUMetric, iou_metrics: mFscore, beta: 2", guesses).at("mFscore"), 74.65);
}

TEST_F(MaskMetrics, NoLabelIsOutOfBoundsAndNothingScoredIsUndefined) {
  open({{"a", {254, 255, 1, 1}}, {"b", {255}}});
  EXPECT_EQ(evaluate("IoUMetric", {{254, 255, 255, 1}}).at("mIoU"), 50);
  const auto scorer = metric("IoUMetric");
  feed(*scorer, 1, {0});
  ProcessGroup alone;
  for (const auto& [name, value] : scorer->compute(alone)) EXPECT_THAT(value, IsNan()) << name;
}

TEST_F(MaskMetrics, SaliencyAveragesImagesAtEachThreshold) {
  open_salient({{"a", {0, 0, 255, 255, 7}}, {"b", {0, 0, 0, 200}}, {"c", {7}}});
  const std::vector<Row> guesses{{0, 102, 51, 255, 9}, {153, 0, 0, 204}, {1}};
  // From 154 to 204 the first has a precision of 1 and a recall of 0.5, and the second is right.
  const double best = (1.3 * 0.5 / 0.8 + 1) / 2;
  EXPECT_THAT(
      listed(evaluate("SaliencyMetric, normalize: false", guesses)),
      ElementsAre(Pair("maxF", DoubleNear(best, 1e-9)), Pair("MAE", DoubleNear(0.25, 1e-9))));
  // Stretched, the second is 0.75, 0, 0, 1.
  EXPECT_NEAR(evaluate("SaliencyMetric", guesses).at("MAE"), (0.3 + 0.1875) / 2, 1e-9);
  EXPECT_NEAR(evaluate("SaliencyMetric, beta_squared: 1", guesses).at("maxF"), 5.0 / 6, 1e-9);
  EXPECT_NEAR(evaluate("SaliencyMetric", {{51, 51, 51, 51, 51}}).at("MAE"), 0.5, 1e-9);
}

TEST_F(MaskMetrics, ScoresAreTheSameBitsAtAnyWorldSize) {
  Random random(RandomKey(33));
  Named<Row> masks;
  std::vector<Row> guesses(12, Row(40));
  for (int number = 10; Row& guess : guesses) {
    Row& mask = masks[std::to_string(number++)];
    for (std::uint8_t& level : guess) {
      mask.push_back(random.below(256));
      level = random.below(random.chance(0.5) ? 2 : 256);
    }
  }
  open_salient(masks);
  for (const char* type : {"IoUMetric", "SaliencyMetric"}) {
    const Scalars alone = evaluate(type, guesses);
    for (const int ranks : {2, 5, 13}) {
      RunningSum group;
      Scalars together;
      for (int rank = 0; rank < ranks; ++rank) {
        const auto scorer = metric(type);
        for (int i = 11 - rank; i >= 0; i -= ranks) feed(*scorer, i, guesses[i]);
        together = scorer->compute(group);
      }
      EXPECT_EQ(listed(together), listed(alone)) << type << " on " << ranks;
    }
  }
}

TEST_F(MaskMetrics, SavedLabelsAreNumberedLikeTheMasksAndScoreTheSame) {
  open({{"a.1", {0, 1, 2, 3}}}, "metainfo: {classes: 3}, reduce_zero_label: true");
  const Scalars direct = evaluate("IoUMetric" + output(), {{0, 0, 2, 2}});
  EXPECT_THAT(saved("a.1.png"), ElementsAre(1, 1, 3, 3));
  EXPECT_EQ(listed(score("IoUMetric")), listed(direct));
  EXPECT_EQ(metric("IoUMetric")->score_file(scratch / "masks").at("mIoU"), 100);
  save("out/a.1", {0, 0, 2, 2});
  EXPECT_THAT(refusal([&] { score("IoUMetric"); }),
              mentions("out/a.1.png: the value 0", "from 1 to 3", "reduce_zero_label"));
}

TEST_F(MaskMetrics, OneFolderOfSaliencyMapsServesBothMetrics) {
  open_salient({{"day/a", {0, 0, 255}}, {"night/a", {255, 0}}});
  const Scalars direct = evaluate("SaliencyMetric" + output(), {{3, 128, 250}, {200, 127}});
  EXPECT_THAT(saved("night/a.png"), ElementsAre(200, 127));
  EXPECT_EQ(listed(score("SaliencyMetric")), listed(direct));
  EXPECT_EQ(score("IoUMetric").at("aAcc"), 80);
  evaluate("IoUMetric" + output(), {{0, 1, 1}, {1, 0}});
  EXPECT_THAT(saved("day/a.png"), ElementsAre(0, 255, 255));
  save("out/day/a", {0, 1, 1});
  save("out/night/a", {1, 0});
  EXPECT_THAT(refusal([&] { score("IoUMetric"); }), mentions("only 0 and 1", "as 255"));
}

TEST_F(MaskMetrics, FormatOnlyNeedsNoMasks) {
  open({{"a", {0, 1}}}, "metainfo: {classes: 4}", "{type: PackSegInputs}");
  fs::remove_all(scratch / "masks");
  EXPECT_TRUE(evaluate("IoUMetric, format_only: true" + output(), {{3, 2}}).empty());
  EXPECT_THAT(saved("a.png"), ElementsAre(3, 2));
  EXPECT_THAT(refusal([&] { metric("IoUMetric"); }),
              mentions("Add LoadAnnotations", "format_only"));
}

TEST_F(MaskMetrics, AResizedMaskIsRefusedAsSoonAsItShows) {
  const std::string steps = "{type: LoadAnnotations}, {type: Resize, scale: [2, 1]}";
  open({{"b", {0, 1}}, {"c", {0, 1, 1}}}, "metainfo: {classes: 2}", steps);
  const auto advice = mentions("mask 2 x 1", "3 x 1", "Move LoadAnnotations to after");
  EXPECT_THAT(refusal([&] { evaluate("IoUMetric", {{0, 1}, {0, 1, 1}}); }), advice);
  open({{"a", {0, 1, 1}}}, "metainfo: {classes: 2}", steps);
  EXPECT_THAT(refusal([&] { metric("SaliencyMetric"); }), advice);
}

TEST_F(MaskMetrics, BadFoldersAndOptionsAreNamed) {
  open({{"a", {0, 1, 9}}});
  const auto scoring = [&] { score("IoUMetric, ignore_index: 9"); };
  EXPECT_THAT(refusal(scoring), mentions("not a folder"));
  save("out/b", {0});
  EXPECT_THAT(refusal(scoring), mentions("out/a.png: no such file", "images/a.png"));
  scratch.write("out/a.png", "text");
  EXPECT_THAT(refusal(scoring), mentions("out/a.png: "));
  scratch.write("out/a.png", png_file_of(at::arange(9, at::kByte).view({1, 3, 3})));
  EXPECT_THAT(refusal(scoring), mentions("out/a.png: it is in colour"));
  save("out/a", {0, 1});
  EXPECT_THAT(refusal(scoring), mentions("out/a.png: it is 2 x 1", "masks/a.png is 3 x 1"));
  save("out/a", {0, 255, 0});
  EXPECT_THAT(refusal(scoring), mentions("value 255 is none of the 4 classes"));
  EXPECT_THAT(refusal([&] { score("IoUMetric"); }), mentions("label 9", "set ignore_index"));

  for (const auto& [settings, problem] : Named<std::string>{
           {"IoUMetric, iou_metrics: [miou]", "Choose among mIoU"},
           {"IoUMetric, format_only: true", "needs an output_dir"},
           {"IoUMetric, output_dir: " + (scratch / "masks").string(), "would overwrite"},
           {"IoUMetric, output_dir: " + (scratch / "out/a.png").string(), "must be a folder"},
           {"SaliencyMetric", "there are 4 classes"}}) {
    EXPECT_THAT(refusal([&] { metric(settings); }), mentions("test.yaml:1", problem));
  }
}

TEST_F(MaskMetrics, HooksKnowWhichWayEachScoreImproves) {
  open_salient({{"a", {0, 255}}});
  const InlineConfig hook("{}");
  for (const char* settings : {"IoUMetric, iou_metrics: [mIoU, mDice, mFscore]", "SaliencyMetric",
                               "SaliencyMetric, prefix: maps"}) {
    const std::vector<std::string> names = metric(settings)->names();
    for (const std::string& name : names) {
      EXPECT_EQ(make_monitor(hook.options, "monitor", name, {}, names).greater_is_better,
                !name.ends_with("MAE"));
    }
  }
}

}  // namespace
}  // namespace keel::segmentation
