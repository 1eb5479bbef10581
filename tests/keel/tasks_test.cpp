// Predicting and feeding from memory, with the tiny model of each task.

#include <ATen/ATen.h>

#include "keel/keel.h"
#include "keel/models.h"
#include "models/image/decode.h"
#include "models/image/picture.h"
#include "tests/support/trainer_test.h"

namespace keel {
namespace {

// Keeps the first validated sample, and what was predicted for it.
struct FirstValidated {
  Sample sample;
  Fields prediction;
};

class KeepFirst final : public Hook {
 public:
  explicit KeepFirst(FirstValidated& kept) : kept_(kept) {}

  void after_val_iter(Run& /*run*/, const EvaluationBatch& batch, const Predictions& p) override {
    if (batch.number == 1) kept_ = {batch.dataset.load(0, RandomKey()), row_of(p.fields, 0)};
  }

 private:
  FirstValidated& kept_;
};

class Tasks : public testing::Test {
 protected:
  Tasks() {
    register_models(environment.registry);
    environment.registry.add<Hook>("KeepFirst", [this](const auto&... /*unused*/) {
      return std::make_unique<KeepFirst>(first);
    });
  }

  Config tiny(const std::string& name) const {
    const fs::path file = source_path("tests/fixtures") / (name + ".yaml");
    return Config::from_file(file)
        .set("model", "${net}")
        .set("runtime.threads", nullptr)
        .set("train_cfg.max_epochs", 1)
        .set("val_dataloader.batch_size", 1)
        .set("custom_hooks", Json::parse(R"([{"type": "KeepFirst"}])"))
        .set("work_dir", scratch / "run");
  }

  Predictor train(const Config& config) {
    Trainer(config, environment).run();
    EXPECT_THAT(contents_of(scratch / "run/report.html"), mentions("data:image/png"));
    return Predictor(scratch / "run", environment);
  }

  void expect_as_validated(const Prediction& found) const {
    ASSERT_EQ(found.fields.names(), first.prediction.names());
    for (const auto& [name, field] : found.fields) {
      EXPECT_TRUE(field.equal(first.prediction.at(name))) << name;
    }
    EXPECT_GT(decode_image(found.picture).numel(), 0);
  }

  Scratch scratch;
  Environment environment;
  FirstValidated first;
};

constexpr PredictOptions kEverything{.min_score = 0, .draws = true};

class ImageTasks : public Tasks,
                   public testing::WithParamInterface<std::pair<const char*, const char*>> {};

TEST_P(ImageTasks, AFileAndATensorGiveWhatValidationGave) {
  const auto [name, key] = GetParam();
  const Predictor predictor = train(tiny(name)
                                        .set("val_dataloader.dataset.pipeline", Json::array())
                                        .set("val_evaluator", Json::array()));
  const at::Tensor image = first.sample.fields.at(kImage);
  const Prediction found =
      predictor.predict(scratch.write("a.png", png_file_of(image)), kEverything);
  expect_as_validated(found);
  expect_as_validated(predictor.predict(Fields{{kImage, image}}, kEverything));
  EXPECT_TRUE(found.summary.contains(key)) << found.summary;
  EXPECT_EQ(found.label_image.empty(), key != std::string("classes"));
  EXPECT_THAT(refusal([&] { predictor.predict(Fields{{kImage, image.to(at::kFloat)}}); }),
              mentions("uint8"));
}

INSTANTIATE_TEST_SUITE_P(Each, ImageTasks,
                         testing::Values(std::pair{"tiny", "top"},
                                         std::pair{"tiny_retinanet", "detections"},
                                         std::pair{"tiny_faster_rcnn", "detections"},
                                         std::pair{"tiny_pspnet", "classes"},
                                         std::pair{"tiny_dbnet", "texts"},
                                         std::pair{"tiny_crnn", "text"}),
                         [](const auto& each) { return each.param.first; });

TEST_F(Tasks, ARecogniserNeedsItsDictionaryFileNoMore) {
  const fs::path file = scratch.write("digits.txt", "9\n8\n7\n6\n5\n4\n3\n2\n1\n0\n$\n{\n");
  Trainer(tiny("tiny_crnn")
              .set("net.decoder.dictionary",
                   {{"dict_file", file}, {"characters", nullptr}, {"with_padding", true}}),
          environment)
      .run();
  fs::remove(file);
  const Fields input{{kImage, first.sample.fields.at(kImage)}};
  expect_as_validated(Predictor(scratch / "run", environment).predict(input, kEverything));
}

TEST_F(Tasks, AFolderOfFramesIsAVideo) {
  const Predictor predictor =
      train(tiny("tiny_csn")
                .set("val_dataloader.dataset.pipeline",
                     Json::parse(R"([{"type": "SampleFrames", "clip_len": 12, "test_mode": true},
                      {"type": "RawFrameDecode"}])"))
                .set("val_dataloader.dataset.frames", 12));
  const at::Tensor frames = first.sample.fields.at("imgs");
  for (std::int64_t i = 0; i < frames.size(0); ++i) {
    scratch.write(fmt::format("videos/one/{}.png", i), png_file_of(frames[i].flip(2)));
  }
  ASSERT_THAT(predictor.find_inputs(scratch / "videos"),
              testing::ElementsAre(scratch / "videos/one"));
  expect_as_validated(predictor.predict(scratch / "videos/one/", kEverything));
  expect_as_validated(predictor.predict(Fields{{"imgs", frames}}, kEverything));
}

TEST_F(Tasks, SignsAreReadFromFramesAndKeypoints) {
  const Predictor predictor = train(tiny("tiny_two_stream"));
  Fields input{{"imgs", first.sample.fields.at("imgs")}};
  EXPECT_THAT(refusal([&] { predictor.predict(input); }), mentions("needs 'keypoint'"));
  input["keypoint"] = first.sample.fields.at("keypoint");
  const Prediction found = predictor.predict(input, kEverything);
  expect_as_validated(found);
  EXPECT_TRUE(found.summary.at("glosses").is_array());
}

TEST_F(Tasks, AScanNeedsItsImage) {
  Trainer(tiny("tiny_mvxnet").set("val_dataloader.dataset.pipeline", Json::array()), environment)
      .run();
  const Predictor predictor(scratch / "run", environment,
                            Config().set("val_dataloader.dataset.crop_to_camera", false));
  const Prediction found = predictor.predict(first.sample.fields, kEverything);
  expect_as_validated(found);
  EXPECT_EQ(found.summary.at("detections").at(0).at("box").size(), 7);
  EXPECT_THAT(refusal([&] { predictor.predict(scratch.write("7.bin", std::string(16, '\0'))); }),
              mentions("7.bin", "7.png and 7.txt"));
}

// A bright square at a place that follows from the index.
Fields square_scene(std::int64_t index) {
  const std::int64_t left = 4 + index * 7 % 24;
  const std::int64_t top = 4 + index * 5 % 24;
  const at::Tensor mask = at::zeros({48, 48}, at::kByte);
  crop(mask, {top, left, {16, 16}}).fill_(1);
  return {{kImage, (mask * 200).unsqueeze(2).expand({-1, -1, 3})},
          {"gt_seg_map", mask},
          {"gt_bboxes", at::tensor({left, top, left + 16, top + 16}).view({1, 4})},
          {"gt_bboxes_labels", at::zeros({1}, at::kLong)}};
}

Config on_squares(const char* demo, const fs::path& work_dir) {
  const Json dataset = Json::parse(
      R"({"_delete_": true, "type": "Squares", "pipeline": [{"type": "LoadAnnotations"}]})");
  return Config::from_file(demo)
      .set("train_dataloader", {{"batch_size", 4}, {"dataset", dataset}})
      .set("val_dataloader", {{"batch_size", 4}, {"dataset", dataset}})
      .set("train_cfg", {{"max_epochs", 4}, {"val_interval", 4}})
      .set("default_hooks.checkpoint", {{"interval", 4}})
      .set("randomness.seed", 0)
      .set("work_dir", work_dir);
}

TEST_F(Tasks, ADetectorLearnsBoxesFromMemory) {
  add_detection_samples(environment.registry, "Squares", {96, square_scene, {"square"}});
  const Predictor predictor = train(on_squares("keel::detection/demo.yaml", scratch / "run"));
  const Json best = predictor.predict(square_scene(1)).summary.at("detections").at(0);
  EXPECT_EQ(best.at("class"), "square");
  EXPECT_THAT(best.at("box").get<std::vector<double>>(),
              testing::Pointwise(testing::DoubleNear(3), {11, 9, 27, 25}));
  EXPECT_THAT(contents_of(scratch / "run/report.html"), mentions("<th>square</th><td>96</td>"));
}

TEST_F(Tasks, ASegmentorLearnsMasksFromMemory) {
  add_segmentation_samples(environment.registry, "Squares", {96, square_scene, {"dark", "square"}});
  const Predictor predictor = train(on_squares("keel::segmentation/demo.yaml", scratch / "run")
                                        .set("optim_wrapper.optimizer.lr", 0.03));
  const Fields scene = square_scene(1);
  const at::Tensor labels = decode_image(
      predictor.predict(Fields{{kImage, scene.at(kImage)}}).label_image, {.grey = true});
  EXPECT_LT(labels.squeeze(2).ne(scene.at("gt_seg_map")).sum().item<int>(), 100);
  EXPECT_THAT(contents_of(scratch / "run/report.html"),
              mentions("By class", fmt::format("<th>square</th><td>{}</td>", 96 * 256)));
}

}  // namespace
}  // namespace keel
