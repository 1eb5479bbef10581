#include <cmath>
#include <numbers>

#include "models/augment/geometry.h"
#include "models/ops/boxes/cuboid.h"
#include "models/tasks/detection3d/data/kitti_files.h"
#include "models/tasks/detection3d/fields.h"
#include "models/tasks/detection3d/space.h"
#include "runtime/core/text.h"
#include "runtime/data/transform.h"
#include "runtime/engine/metric.h"
#include "tests/models/component_test.h"

namespace keel::detection3d {
namespace {

constexpr const char* kCalibration =
    "P0: 1 2 3\nP2: 50 0 50 0 0 50 25 0 0 0 1 0\nR0_rect: 1 0 0 0 1 0 0 0 1\n"
    "Tr_velo_to_cam: 0 -1 0 0 0 0 -1 0 1 0 0 -1\n\n";
constexpr const char* kCar = "Car 0 0 0.5 10 2 60 48 1.5 1.6 4 2 1.7 10 0\n";
constexpr const char* kRegion = "DontCare -1 -1 -10 70 0 100 50 -1 -1 -1 -1000 -1000 -1000 -10\n";
constexpr const char* kLoading =
    "{type: LoadPointsFromFile, load_dim: 4, use_dim: 4}, {type: LoadAnnotations3D}";

class Kitti : public ComponentTest {
 protected:
  Kitti() : ComponentTest("mmdet3d") {}

  void add_frame(const std::string& id, const std::string& labels,
                 const std::vector<float>& points = {10, 0, -1, 0.5}) {
    scratch.write("training/calib/" + id + ".txt", kCalibration);
    scratch.write("training/label_2/" + id + ".txt", labels);
    scratch.write("training/image_2/" + id + ".png", blank_png());
    scratch.write("training/velodyne/" + id + ".bin",
                  {reinterpret_cast<const char*>(points.data()), points.size() * sizeof(float)});
  }

  std::unique_ptr<Dataset> frames(const std::string& options = "", const std::string& steps = "") {
    return dataset(
        fmt::format("type: KittiDataset, pipeline: [{}, {}], {}", kLoading, steps, options));
  }

  std::unique_ptr<Metric> metric_of(const Dataset& data, const std::string& options = "") {
    return build<Metric>("{type: KittiMetric, prefix: '', " + options + "}",
                         {data.classes(), log, &data});
  }

  static double score(const Scalars& scores, const std::string& name) {
    return scores.at("pred_instances_3d/KITTI/" + name);
  }
};

TEST_F(Kitti, BoxesAreTurnedIntoTheLidarsAxes) {
  add_frame("7", std::string(kRegion) + "Van 0 0 0 0 0 9 9 2 2 5 0 1.7 20 0\n" + kCar + kRegion);
  const Sample sample = frames("metainfo: {classes: [Cyclist, Car]}")->load(0, RandomKey());
  EXPECT_TRUE(sample.fields.at(kLabels).equal(at::tensor({1L})));
  EXPECT_TRUE(sample.fields.at(kBoxes)[0].allclose(
      at::tensor({11.0, -2.0, -1.7, 4.0, 1.6, 1.5, -std::numbers::pi / 2}, at::kFloat)));
}

TEST_F(Kitti, APlaneIsReadWithOrWithoutItsHeader) {
  for (const char* text : {"# Matrix\nWIDTH 4\nHEIGHT 1\n0 -1 0 1.65 \n",
                           "# Plane\nWidth 4\nHeight 1\n0 -1 0 1.65e+00\n",
                           "\xef\xbb\xbf"
                           "0\t-1 0 1.65\r\n\r\n"})
    EXPECT_THAT(read_ground(scratch.write("plane.txt", text)),
                testing::ElementsAre(0, -1, 0, 1.65));
  for (const char* text : {"", "0 -1 0\n", "0 -1 0 1,65\n", "0 -1 0 1\n0 -1 0 2\n"})
    EXPECT_THAT(refusal([&] { read_ground(scratch.write("plane.txt", text)); }),
                mentions("plane.txt"));
}

TEST_F(Kitti, ObjectNoiseMovesPointsWithTheirBoxAndNeverIntoAnother) {
  // Two cars side by side with a gap of 0.1 m, a point at the first one's nose, and one elsewhere.
  add_frame("1", std::string(kCar) + "Car 0 0 0.5 10 2 60 48 1.5 1.6 4 2 1.7 11.7 0\n",
            {11, -3.5, -1, 0, 30, 0, -1, 0});
  const auto data =
      frames("", "{type: ObjectNoise, translation_std: [1, 1, 0.5], rot_range: [-0.7, 0.7]}");
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    const Sample sample = data->load(0, RandomKey(seed));
    const auto boxes = sample.fields.at(kBoxes).accessor<float, 2>();
    const auto points = sample.fields.at(kPoints).accessor<float, 2>();
    const auto solid = [](const auto& row) {
      return kernels::Cuboid<double>{row[0], row[1], row[2], row[3], row[4], row[5], row[6]};
    };
    EXPECT_LT(solid(boxes[0]).overlap(solid(boxes[1])), 1e-5);
    EXPECT_NE(boxes[0][0], 11);
    EXPECT_NEAR(points[0][0], boxes[0][0] + 1.5 * std::cos(boxes[0][6]), 1e-5);
    EXPECT_NEAR(points[0][1], boxes[0][1] + 1.5 * std::sin(boxes[0][6]), 1e-5);
    EXPECT_NEAR(points[0][2], boxes[0][2] + 0.7, 1e-5);
    EXPECT_EQ(points[1][0], 30);
  }
}

TEST_F(Kitti, PointsThatAreUnseenOrNotFiniteAreDropped) {
  add_frame("1", kCar, {10, 0, -1,       1, /**/ -10, 0, -1,      2, /**/ 10, 20,
                        -1, 3, /**/ NAN, 0, 0,        4, /**/ 10, 0, 0,       INFINITY});
  add_frame("2", kCar, {});
  const auto cropped = frames();
  const Sample sample = cropped->load(0, RandomKey());
  EXPECT_EQ(sample.fields.at(kPoints).size(0), 1);
  EXPECT_THAT(cropped->measure(0, sample).at("points not finite"), testing::ElementsAre(2));
  EXPECT_EQ(frames("crop_to_camera: false")->load(0, RandomKey()).fields.at(kPoints).size(0), 3);
  const Sample empty = cropped->load(1, RandomKey());
  EXPECT_EQ(empty.fields.at(kPoints).sizes(), at::IntArrayRef({0, 4}));
  EXPECT_THAT(cropped->picture(1, empty), testing::StartsWith("\x89PNG"));
}

TEST_F(Kitti, FilesAsPeopleSaveThemGiveTheSameBoxes) {
  add_frame("1", kCar);
  add_frame("2",
            "\xEF\xBB\xBF\r\nCar\t0.00  0 +0.5 10 2 60 48 1.5 1.6 4e0 2 1.7 10 0 0.9 \r\n\r\n");
  scratch.write("list.txt",
                "\xEF\xBB\xBF"
                "1 \r\n\r\n2");
  const auto both = frames("ann_file: list.txt");
  EXPECT_TRUE(both->load(0, RandomKey())
                  .fields.at(kBoxes)
                  .equal(both->load(1, RandomKey()).fields.at(kBoxes)));
}

TEST_F(Kitti, BadFilesAreNamedWithTheirPlace) {
  const auto refused = [&](const std::string& file, const std::string& text) {
    add_frame("1", kCar);
    scratch.write("training/" + file, text);
    return refusal([&] { frames("metainfo: {classes: [Car]}")->load(0, RandomKey()); });
  };
  EXPECT_THAT(refused("label_2/1.txt", std::string(kCar) + "Car 0 0 1"),
              mentions("1.txt:2", "4 columns, not 15"));
  EXPECT_THAT(refused("label_2/1.txt", "Car 0 0 0 1 2 3 4 nan 1 1 0 0 9 0"),
              mentions("1.txt:1", "'nan'"));
  EXPECT_THAT(refused("label_2/1.txt", "Car 0 0 0 1 2 3 4 1,5 1 1 0 0 9 0"),
              mentions("1.txt:1", "'1,5'"));
  EXPECT_THAT(refused("label_2/1.txt", lower_case(kCar)), mentions("no class named Car", "'car'"));
  EXPECT_THAT(refused("label_2/1.txt", kRegion), mentions("no boxes to learn from"));
  EXPECT_THAT(refused("calib/1.txt", "P2: 1 2 3"), mentions("calib/1.txt:1", "P2 has 3 numbers"));
  EXPECT_THAT(refused("calib/1.txt", ""), mentions("calib/1.txt", "no line for P2"));
  EXPECT_THAT(refused("calib/1.txt", std::string(kCalibration) + "R0_rect: 0 0 0 0 0 0 0 0 0"),
              mentions("calib/1.txt", "no rotation"));
  EXPECT_THAT(refused("velodyne/1.bin", std::string(20, 0)),
              mentions("1.bin", "20 bytes", "load_dim"));
  EXPECT_THAT(refusal([&] { frames("ann_file: kitti_infos_train.pkl"); }),
              mentions("does not exist", "list of frames"));
  scratch.write("other.pkl", "\x80\x02}.");
  EXPECT_THAT(refusal([&] { frames("ann_file: other.pkl"); }),
              mentions("other.pkl", "no data_list"));
}

TEST_F(Kitti, FlawedBoxesAreReportedAndEmptyFramesPassedOver) {
  add_frame("1", "Car 0 0 0 0 0 0 0 1.5 1.6 4 2 1.7 10 0\n");
  add_frame("2", "Car 0 0 0 0 0 50 50 1.5 0 4 2 1.7 10 0\n");
  const auto data = frames();
  ASSERT_EQ(data->problems().size(), 2);
  EXPECT_THAT(data->problems()[0].kind, mentions("not scored"));
  EXPECT_THAT(data->problems()[1].kind, mentions("dropped"));
  EXPECT_THROW(data->load(1, RandomKey()), RejectedSample);
  EXPECT_EQ(frames("filter_empty_gt: false")->load(1, RandomKey()).fields.at(kBoxes).size(0), 0);
}

TEST_F(Kitti, AnInfoPickleGivesWhatTheFoldersGive) {
  // A number is pickled as a big-endian double.
  const auto list = [](std::initializer_list<double> numbers) {
    std::string bytes = "](";
    for (const double number : numbers) {
      const auto own = std::bit_cast<std::array<char, 8>>(number);
      bytes += "G" + std::string(own.rbegin(), own.rend());
    }
    return bytes + "e";
  };
  const auto text = [](const std::string& word) {
    return "\x8c" + std::string(1, static_cast<char>(word.size())) + word;
  };
  const auto dict = [&](const Named<std::string>& entries) {
    std::string bytes = "}(";
    for (const auto& [key, value] : entries) bytes += text(key) + value;
    return bytes + "u";
  };
  const auto write = [&](const std::string& label) {
    const std::string car = dict({{"bbox", list({10, 2, 60, 48})},
                                  {"bbox_3d", list({2, 1.7, 10, 4, 1.5, 1.6, 0})},
                                  {"bbox_label_3d", label},
                                  {"truncated", "K\x01"},
                                  {"occluded", "K\x01"},
                                  {"alpha", "K\x01"}});
    const std::string camera =
        dict({{"img_path", text("1.png")},
              {"height", "K2"},
              {"width", "Kd"},
              {"cam2img", list({50, 0, 50, 0, 0, 50, 25, 0, 0, 0, 1, 0, 0, 0, 0, 1})},
              {"lidar2cam", list({0, -1, 0, 0, 0, 0, -1, 0, 1, 0, 0, -1, 0, 0, 0, 1})}});
    const std::string info = dict({{"images", dict({{"CAM2", camera}})},
                                   {"lidar_points", dict({{"lidar_path", text("1.bin")}})},
                                   {"instances", "]" + car + "a"}});
    scratch.write("infos.pkl", "\x80\x04" + dict({{"data_list", "]" + info + "a"}}) + ".");
  };
  add_frame("1", kCar);
  write("K\x02");
  const auto plain = frames();
  const auto pickled = frames("ann_file: infos.pkl");
  const Sample sample = pickled->load(0, RandomKey());
  for (const auto& [name, field] : plain->load(0, RandomKey()).fields)
    EXPECT_TRUE(field.equal(sample.fields.at(name))) << name;
  write("K\x09");
  EXPECT_THAT(refusal([&] { frames("ann_file: infos.pkl"); }),
              mentions("infos.pkl: frame 0: instance 0", "label 9"));
}

TEST_F(Kitti, AugmentedPointsStayInTheirBoxAndOnTheirPixel) {
  // Only the pixels around the first point are white. The second is at the car's front.
  add_frame("1", kCar, {11, 4, 2, 0, /**/ 11, -4, -1.7F, 0});
  const at::Tensor image = at::zeros({50, 100, 3}, at::kByte);
  crop(image, {13, 28, {4, 4}}).fill_(255);
  scratch.write("training/image_2/1.png", encode_png(image));
  const auto data =
      frames("", R"({type: LoadImageFromFile}, {type: RandomResize, scale: [[100, 50], [300, 200]]},
      {type: RandomFlip3D, flip_ratio_bev_horizontal: 0.5}, {type: CenterCrop, crop_size: [190, 150]},
      {type: GlobalRotScaleTrans, rot_range: 3, scale_ratio_range: [0.5, 2], translation_std: 2},
      {type: RandomFlip3D, flip_ratio_bev_horizontal: 0.5, flip_ratio_bev_vertical: 0.5, sync_2d: false})");
  at::Tensor places = at::zeros({100, 3});
  for (int seed = 0; seed < 100; ++seed) {
    const Fields fields = data->load(0, RandomKey(seed)).fields;
    const at::Tensor pixel = project(fields.at(kProjection), fields.at(kPoints))[0].to(at::kLong);
    ASSERT_EQ(fields.at(kImage)[pixel[1]][pixel[0]][0].item<int>(), 255) << seed;
    const at::Tensor corners = corners_of(fields.at(kBoxes))[0];
    places[seed] = fields.at(kPoints)[1].narrow(0, 0, 3);
    ASSERT_LT(((corners[0] + corners[3]) / 2 - places[seed]).norm().item<double>(), 1e-4) << seed;
  }
  EXPECT_GT(places.std(0).min().item<double>(), 1.5);
}

TEST_F(Kitti, FiltersKeepWhatIsInRangeOrNamed) {
  add_frame("1", std::string(kCar) + "Cyclist 0 0 0 0 0 9 9 1 1 2 0 1.7 30 0\n",
            {10, 0, -1, 1, /**/ 30, 0, -1, 2});
  const auto load = [&](const std::string& step) {
    return frames("", step)->load(0, RandomKey()).fields;
  };
  const std::string range = "point_cloud_range: [0, -9, -3, 20, 9, 1]}";
  EXPECT_EQ(load("{type: PointsRangeFilter, " + range).at(kPoints).size(0), 1);
  EXPECT_EQ(load("{type: ObjectRangeFilter, " + range).at(kLabels).item<int>(), 2);
  EXPECT_EQ(load("{type: ObjectNameFilter, classes: [Cyclist]}").at(kLabels).item<int>(), 1);
  const Fields tested = load(
      "{type: LoadImageFromFile}, {type: MultiScaleFlipAug3D, img_scale: [40, 20], transforms: "
      "[{type: Resize, scale: 0}, {type: RandomFlip3D, flip_ratio_bev_horizontal: 1}]}");
  EXPECT_EQ(size_of(tested.at(kImage)), (Size{20, 40}));
  EXPECT_EQ(tested.at(kBoxes)[0][1].item<float>(), -2);
}

TEST_F(Kitti, ScoresFollowTheBenchmarksRules) {
  // Each frame has a car, and detections of it, of a van, and of something in the DontCare region.
  for (int i = 0; i < 80; ++i) {
    const std::string id = std::to_string(i);
    add_frame(id, std::string(kRegion) + kCar + "Van 0 0 0 0 0 9 50 2 2 5 -9 1.7 20 0\n");
    const double alpha = 0.5 + std::numbers::pi / 2;
    scratch.write("found/" + id + ".txt",
                  fmt::format("Car -1 -1 {} 10 2 60 48 1.5 1.6 4 2 {} 10 0 0.{:02}\n"
                              "Car -1 -1 0 0 0 9 50 2 2 5 -9 1.7 20 0 0.9\n"
                              "Car -1 -1 0 75 0 95 45 1.5 1.6 4 9 1.7 40 0 0.9\n",
                              alpha, i < 40 ? 1.7 : 2.1, i));
  }
  const auto data = frames("metainfo: {classes: [Pedestrian, Car]}");
  const auto metric = metric_of(*data);
  const Scalars scores = metric->score_file(scratch / "found");
  EXPECT_EQ(scores.names(), metric->names());
  EXPECT_NEAR(score(scores, "Car_2D_AP40_easy_strict"), 100, 1e-9);
  EXPECT_NEAR(score(scores, "Car_AOS_AP11_hard_strict"), 50, 1e-9);
  EXPECT_NEAR(score(scores, "Car_BEV_AP40_easy_strict"), 50, 1e-9);
  EXPECT_NEAR(score(scores, "Car_3D_AP40_easy_loose"), 50, 1e-9);
  EXPECT_NEAR(score(scores, "Car_3D_AP40_easy_strict"), 12.5, 1e-9);  // Half are found, among 160.
  EXPECT_EQ(score(scores, "Car_BEV_recall_strict"), 100);
  EXPECT_TRUE(std::isnan(score(scores, "Pedestrian_3D_AP40_hard_strict")));
  EXPECT_EQ(score(scores, "Overall_3D_AP40_moderate"),
            score(scores, "Car_3D_AP40_moderate_strict"));

  fs::remove(scratch / "found/3.txt");
  EXPECT_THAT(refusal([&] { metric->score_file(scratch / "found"); }), mentions("found/3.txt"));
}

TEST_F(Kitti, UnlabelledFramesGetResultFiles) {
  add_frame("000005", kCar);
  const at::Tensor box = frames()->load(0, RandomKey()).fields.at(kBoxes);
  fs::remove_all(scratch / "training/label_2");
  const auto data = frames("test_mode: true");
  EXPECT_THAT(refusal([&] { metric_of(*data); }), mentions("000005", "no labels", "format_only"));

  const auto metric = metric_of(
      *data, fmt::format("format_only: true, submission_prefix: '{}'", scratch.path().string()));
  const at::Tensor unseen = box + at::tensor({0, 30, 0, 0, 0, 0, 0});
  metric->process({.names = {"frame"}, .records = {data->record(0)}},
                  {{kFoundBoxes, at::cat({box, unseen, box}).unsqueeze(0)},
                   {kFoundScores, at::full({1, 3}, 0.75)},
                   {kFoundLabels, at::tensor({2L, 2L, -1L}).unsqueeze(0)}});
  ProcessGroup alone;
  EXPECT_TRUE(metric->compute(alone).empty());
  const auto written = read_labels(scratch / "pred_instances_3d/000005.txt", true);
  ASSERT_EQ(written.size(), 1);
  EXPECT_TRUE(upright_boxes(written).allclose(at::tensor({2.0, 10.0, -1.7, 4.0, 1.6, 1.5, 0.0})));
  EXPECT_NEAR(written[0].right, 50 + 50 * 4 / 9.2, 1e-4);
  EXPECT_EQ(written[0].name, "Car");
  EXPECT_EQ(written[0].score, 0.75);
}

}  // namespace
}  // namespace keel::detection3d
