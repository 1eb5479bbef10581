// What people do after their first run: predict in bulk, score, fine-tune, move and compare.
#include <sys/socket.h>

#include "runtime/dist/network.h"
#include "tests/support/labelled_folder.h"
#include "tests/support/mask_png.h"
#include "tests/support/trainer_test.h"

namespace keel {
namespace {

using testing::Not;

constexpr const char* kSmallRecipe = R"(
_base_: run.yaml
weights: null
scale: [64, 48]
epochs: 12
lr: 8e-3
randomness: {seed: 1}
runtime: {threads: 1, precision: fp32}
train_cfg: {val_interval: 6}
model:
  backbone:
    {_delete_: true, type: ResNet, depth: 18, base_channels: 8, stem_channels: 8, norm_eval: false,
     pretrained: "${weights}", frozen_stages: "${frozen_stages}"}
)";

class SecondRun : public TrainerTest {
 protected:
  SecondRun() { config = "small.yaml"; }

  void write_objects(bool has_outlines) const {
    for (const auto& [split, all] : {std::pair{"train", scenes(0, 64)}, {"val", scenes(64, 72)}}) {
      write_images(scratch, fs::path("data") / split, all);
      scratch.write(fmt::format("data/{}.json", split), coco_file(all, "", has_outlines).dump());
    }
    make_config("  neck: {out_channels: 16, start_level: 1}");
  }

  void make_config(const std::string& more) const {
    ASSERT_THAT(trainer({"init", "data", "--out", "run.yaml", "--device", "cpu"}), exits(0));
    scratch.write("small.yaml", kSmallRecipe + more);
  }

  std::vector<Json> predict(const Words& arguments) const {
    EXPECT_THAT(trainer(Words{"predict", "--checkpoint", "run"} + arguments), exits(0));
    std::vector<Json> lines;
    for (const std::string& line : read_lines(scratch / "predictions/predictions.jsonl"))
      lines.push_back(Json::parse(line));
    return lines;
  }

  void expect_score_to_be_that_of_test(const std::string& predictions, const std::string& name,
                                       double least) const {
    ASSERT_THAT(trainer({"test", "--checkpoint", "run"}), exits(0));
    ASSERT_THAT(
        trainer({"score", "--config", config, "--work-dir", "run", "--predictions", predictions}),
        exits(0));
    const std::vector<Json> lines = metrics("run", "test");
    EXPECT_GT(lines.back().at(name), least);
    EXPECT_NEAR(lines.back().at(name), lines[lines.size() - 2].at(name), 1e-6) << predictions;
  }

  // Scenes 64 to 67, two by two, as one image.
  void write_mosaic() const {
    std::vector<int> pixels;
    for (int y = 0; y < 2 * Scene::kHeight; ++y) {
      for (int x = 0; x < 2 * Scene::kWidth; ++x) {
        const Scene own(64 + y / Scene::kHeight * 2 + x / Scene::kWidth);
        const int across = x % Scene::kWidth - own.left;
        const int down = y % Scene::kHeight - own.top;
        const bool is_inside = across >= 0 && across < own.width && down >= 0 && down < own.height;
        const std::array<int, 3> colour =
            is_inside ? std::array{220 - 180 * own.label, 40 + 180 * own.label, 40}
                      : std::array{50, 50, 60};
        pixels.insert(pixels.end(), colour.begin(), colour.end());
      }
    }
    scratch.write("large.png", png_of_values(pixels, 2 * Scene::kWidth, {.rgb = true}));
  }
};

TEST_F(SecondRun, ADetectorWritesWhatScoreAndInitReadBack) {
  write_objects(/*has_outlines=*/true);
  ASSERT_THAT(train("run", {"epochs=24"}, {"--nproc", "2"}), exits(0));
  EXPECT_THAT(contents_of(scratch / "run/report.html"),
              mentions("Precision against recall", "The worst predictions", "best threshold"));
  const std::vector<Json> together =
      predict({"data/val", "--min-score", "0", "--coco-results", "data/val.json"});
  for (const char* file : {"predictions", "predictions/results.json"})
    expect_score_to_be_that_of_test(file, "coco/segm_mAP_50", 0.5);
  const std::vector<Json> alone = predict({"data/val", "--min-score", "0", "--batch-size", "1"});
  for (std::size_t i = 0; i < together.size(); ++i) {
    EXPECT_NEAR(alone[i]["detections"][0]["score"], together[i]["detections"][0]["score"], 1e-4);
  }

  for (const std::string format : {"coco", "yolo"}) {
    write_images(scratch, format + "/images", scenes(100, 110));
    const Words label{"predict",      "--checkpoint", "run",          format + "/images",
                      "--out",        format,         "--labels",     format,
                      "--thresholds", "best",         "--no-pictures"};
    ASSERT_THAT(trainer(label), exits(0));
    EXPECT_THAT(trainer(label), exits(2, "may hold labels that were corrected"));
    EXPECT_THAT(trainer({"init", format, "--out", format + ".yaml"}),
                exits(0, "instance segmentation", "red, green"));
  }

  scratch.write("strict.yaml", "red: 1\ngreen: 0.01");
  for (const Json& line : predict({"data/val", "--thresholds", "strict.yaml"})) {
    for (const Json& found : line["detections"]) EXPECT_EQ(found["class"], "green");
  }
  fs::remove_all(scratch / "data");
  EXPECT_THAT(trainer({"export", "--checkpoint", "run", "--out", "a.onnx", "--thresholds", "best",
                       "--size", "64", "48"}),
              exits(0, "generated images", "[batch, 48, 64, 3]", "mask_logits"));
}

TEST_F(SecondRun, ASegmentorSeesTilesAndVideos) {
  for (const auto& [split, all] : {std::pair{"train", scenes(0, 64)}, {"val", scenes(64, 72)}}) {
    write_images(scratch, fs::path("data/images") / split, all);
    for (const Scene& scene : all)
      scratch.write(fs::path("data/masks") / split / scene.name(), scene.mask());
  }
  make_config("  decode_head: {channels: 16}\ncrop: [48, 64]");
  ASSERT_THAT(train("run"), exits(0));
  predict({"data/images/val"});
  expect_score_to_be_that_of_test("predictions", "mIoU", 80);

  write_mosaic();
  const Json tiled = predict({"large.png", "--tile", "64"}).at(0);
  std::array<double, 2> areas{};
  for (const Scene& scene : scenes(64, 68)) areas.at(scene.label) += scene.width * scene.height;
  for (const int label : {0, 1})
    EXPECT_NEAR(tiled["classes"].at(1 + label)["pixels"], areas.at(label), 0.15 * areas.at(label));

  // Five frames a tenth of a second apart, which are grey but for the last two, which are red.
  std::string video = "YUV4MPEG2 W65 H49 F10:1 C444\n";
  for (int frame = 0; frame < 5; ++frame) {
    video += "FRAME\n";
    for (const int level : frame < 3 ? std::array{60, 132, 128} : std::array{96, 101, 207})
      video.append(65UL * 49, static_cast<char>(level));
  }
  scratch.write("clip.y4m", video);
  const std::vector<Json> frames = predict({"clip.y4m"});
  ASSERT_EQ(frames.size(), 5);
  EXPECT_NE(frames[0]["classes"], frames[4]["classes"]);
  EXPECT_EQ(frames[4]["video"], "predictions/clip.prediction.mp4");
  fs::rename(scratch / "predictions/clip.prediction.mp4", scratch / "again.mp4");
  const std::vector<Json> again = predict({"again.mp4", "--no-pictures"});
  ASSERT_EQ(again.size(), 5);
  EXPECT_NEAR(again[4]["seconds"], 0.4, 1e-6);
  EXPECT_THAT(trainer({"predict", "--checkpoint", "run", "large.png", "--labels", "coco"}),
              exits(2, "for detectors"));
}

TEST_F(SecondRun, ADetectorSeesTiles) {
  write_objects(/*has_outlines=*/false);
  // At a smaller scale, a tile's objects would shrink below the sizes that it was trained on.
  ASSERT_THAT(train("run", {"epochs=24", "scale=[64,64]"}), exits(0));
  write_mosaic();
  const Json found =
      predict({"large.png", "--tile", "64", "--overlap", "0.5"}).at(0).at("detections");
  for (int i = 0; const Scene& scene : scenes(64, 68)) {
    const double x = (i % 2) * Scene::kWidth + scene.left + scene.width / 2.0;
    const double y = (i++ < 2 ? 0 : Scene::kHeight) + scene.top + scene.height / 2.0;
    const auto is_it = [&](const Json& one) {
      const std::array<double, 4> box = one["box"];
      return one["class"] == Scene::class_name(scene.label) &&
             std::hypot((box[0] + box[2]) / 2 - x, (box[1] + box[3]) / 2 - y) < 8;
    };
    EXPECT_GE(std::ranges::count_if(found, is_it), 1) << scene.number << found;
  }
}

TEST_F(SecondRun, MovedDataResumesAndOtherDataDoesNot) {
  write_objects(/*has_outlines=*/false);
  const Words short_run{"epochs=2", "param_scheduler.1.end=100"};
  ASSERT_THAT(train("whole", short_run), exits(0, "all of the parameters are trainable"));
  ASSERT_THAT(train("run", short_run + Words{"epochs=1"}), exits(0));
  fs::rename(scratch / "data", scratch / "moved");
  const Words moved = short_run + Words{"data_root=moved"};
  const std::string annotations = contents_of(scratch / "moved/train.json");
  scratch.write("moved/train.json", coco_file(scenes(0, 60)).dump());
  EXPECT_THAT(resume("run", moved), exits(2, "not those that the run started with"));
  scratch.write("moved/train.json", annotations);
  ASSERT_THAT(
      resume("run", moved),
      exits(0, "The schedule has changed: step 9 has the learning rate 0.00", "where step 8 had"));
  expect_same_state(checkpoint("whole"), checkpoint("run"));
  EXPECT_THAT(trainer({"test", "--checkpoint", "whole", "--cfg-options", "data_root=moved"}),
              exits(2, "has no variables"));

  // The port is closed, so a fetch would fail.
  const Words tuning = moved + Words{"weights=http://127.0.0.1:1/a.pth", "frozen_stages=2"};
  EXPECT_THAT(train("tuned", tuning + Words{"load_from=run"}),
              testing::AllOf(exits(0, "is not read, since load_from"),
                             Not(exits(0, "all of the parameters"))));

  ASSERT_THAT(trainer({"report", "run", "tuned"}), exits(0));
  EXPECT_THAT(contents_of(scratch / "comparison.html"),
              mentions("<th>model.backbone.frozen_stages</th><td>null</td><td>2</td>",
                       "coco/bbox_mAP", "hsl(349"));
  EXPECT_THAT(trainer({"report", "run", "--out", "run.yaml"}), exits(2, "no comparison of runs"));
  EXPECT_THAT(trainer({"report", "run", "moved"}), exits(2, "moved: is not the work folder"));
}

using Tracking = TrainerTest;

TEST_F(Tracking, AServerThatIsDownOrSilentChangesNothing) {
  ASSERT_THAT(train("alone"), exits(0));
  const Descriptor socket = bind_socket({});
  const Words mlflow{
      fmt::format("visualizer={{type: Visualizer, vis_backends: [{{type: LocalVisBackend}}, "
                  "{{type: MLflowVisBackend, "
                  "tracking_uri: 'http://me:secret@{}:{}'}}]}}",
                  kLoopback, port_of(socket))};
  const Outcome refused = train("down", mlflow);
  EXPECT_THAT(refused, exits(0, "cannot log to MLflow", "--resume sends them"));
  EXPECT_THAT(refused.output + contents_of(scratch / "down/config.yaml"), Not(mentions("secret")));
  expect_same_run("alone", "down");
  ::listen(socket.number(), 8);
  EXPECT_THAT(train("silent", mlflow), exits(0, "--resume sends them"));
  expect_same_run("alone", "silent");
}

}  // namespace
}  // namespace keel
