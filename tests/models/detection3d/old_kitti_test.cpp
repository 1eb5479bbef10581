// The info files and the configs of MMDetection3D 1.0.0rc.
#include <array>
#include <cmath>
#include <numbers>
#include <span>

#include "models/image/image.h"
#include "models/tasks/detection3d/fields.h"
#include "runtime/data/transform.h"
#include "tests/models/component_test.h"

namespace keel::detection3d {
namespace {

class OldKitti : public ComponentTest {
 protected:
  OldKitti() : ComponentTest("mmdet3d") {
    const std::array<float, 4> point{10, 0, -1, 0.5};
    scratch.write("training/velodyne/000007.bin", bytes_of(std::span(point)));
  }

  static std::string bytes_of(const auto& items) {
    return {reinterpret_cast<const char*>(items.data()), items.size() * sizeof(items[0])};
  }

  static std::string text(const std::string& word) {
    return "\x8c" + std::string(1, static_cast<char>(word.size())) + word;
  }

  static std::string dict(const Named<std::string>& entries) {
    std::string bytes = "}(";
    for (const auto& [key, value] : entries) bytes += text(key) + value;
    return bytes + "u";
  }

  static std::string array(const std::string& type, std::size_t count, const std::string& data) {
    const std::string dtype = "cnumpy\ndtype\n(" + text(type) + "tR(K\x03" + text("<") + "tb";
    return fmt::format("cnumpy.core.multiarray\n_reconstruct\n)R(K\x01(K{}t{}\x89{}{}{}tb",
                       static_cast<char>(count), dtype, 'C', static_cast<char>(data.size()), data);
  }

  static std::string numbers(const std::vector<double>& values) {
    return array("f8", values.size(), bytes_of(values));
  }

  // One frame with a car and a van, and with `changes` to its columns.
  void write_infos(const Named<std::string>& changes = {}) {
    Named<std::string> columns{{"name", array("U4", 2, bytes_of(std::u32string(U"Car\0Van", 8)))},
                               {"truncated", numbers({0, 0})},
                               {"occluded", numbers({0, 0})},
                               {"alpha", numbers({0, 0})},
                               {"bbox", numbers({10, 2, 60, 48, 0, 0, 9, 9})},
                               {"dimensions", numbers({4, 1.5, 1.6, 5, 2, 2})},
                               {"location", numbers({2, 1.7, 10, 0, 1.7, 20})},
                               {"rotation_y", numbers({0, 0})}};
    for (const auto& [key, value] : changes) columns[key] = value;
    const std::string image = dict({{"image_idx", "K\x07"},
                                    {"image_path", text("pictures/7.png")},
                                    {"image_shape", numbers({50, 100})}});
    const std::string calibration =
        dict({{"P2", numbers({50, 0, 50, 0, 0, 50, 25, 0, 0, 0, 1, 0, 0, 0, 0, 1})},
              {"R0_rect", numbers({0, -1, 0, 0, 1, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1})},
              {"Tr_velo_to_cam", numbers({0, 0, -1, 0, 0, 1, 0, 0, 1, 0, 0, -1, 0, 0, 0, 1})}});
    const std::string info =
        dict({{"image", image}, {"calib", calibration}, {"annos", dict(columns)}});
    scratch.write("infos.pkl", "\x80\x04]" + info + "a.");
  }

  Sample load(const std::string& options, const std::string& loading = "") {
    return dataset(fmt::format("type: KittiDataset, ann_file: infos.pkl, pipeline: [{{type: "
                               "LoadPointsFromFile, load_dim: 4}}, {{type: LoadAnnotations3D, "
                               "{}}}], {}",
                               loading, options))
        ->load(0, RandomKey());
  }

  // Today's form of an old config with these options for its dataset.
  static Node translated(const std::string& options, const std::string& more = "") {
    const std::string yaml = fmt::format(
        "model: {{type: DynamicVoxelNet}}\ndata: {{val: {{type: KittiDataset, {}}}}}\n{}", options,
        more);
    return load_config_text(yaml, "old.yaml", {}).tree;
  }

  static std::string text_of(const Node& config, const std::string& path) {
    return *config.find(path)->get_if<std::string>();
  }
};

TEST_F(OldKitti, AListOfFramesGivesBoxesAndPaths) {
  write_infos();
  const Sample sample = load("metainfo: {classes: [Car]}");
  EXPECT_TRUE(sample.fields.at(kLabels).equal(at::tensor({0L})));
  EXPECT_TRUE(sample.fields.at(kBoxes)[0].allclose(
      at::tensor({11.0, -2.0, -1.7, 4.0, 1.6, 1.5, -std::numbers::pi / 2}, at::kFloat)));
  EXPECT_EQ(sample.texts.at(kImagePath), scratch.path() / "pictures/7.png");
  EXPECT_EQ(load("data_prefix: {img: moved}").texts.at(kImagePath), scratch.path() / "moved/7.png");
}

TEST_F(OldKitti, ObjectsOfOtherClassesAreLoadedOnRequest) {
  write_infos();
  EXPECT_TRUE(load("metainfo: {classes: [Car]}", "with_other_classes: true")
                  .fields.at(kLabels)
                  .equal(at::tensor({0L, kOtherClass})));
  const std::string only_the_van =
      "{type: LoadPointsFromFile, load_dim: 4}, {type: LoadAnnotations3D, with_other_classes: "
      "true}, {type: ObjectRangeFilter, point_cloud_range: [15, -9, -3, 30, 9, 1]}";
  const auto data = dataset(
      "type: KittiDataset, ann_file: infos.pkl, metainfo: {classes: [Car]}, "
      "pipeline: [" +
      only_the_van + "]");
  EXPECT_THROW(data->load(0, RandomKey()), RejectedSample);
}

TEST_F(OldKitti, ADamagedColumnIsNamed) {
  const auto refused = [&](const std::string& key, const std::string& value) {
    write_infos({{key, value}});
    return refusal([&] { load(""); });
  };
  EXPECT_THAT(refused("location", numbers({1, 2, 3})),
              mentions("infos.pkl: frame 0", "'location' must be 6 finite numbers"));
  EXPECT_THAT(refused("alpha", numbers({0, NAN})), mentions("'alpha' must be 2 finite"));
  EXPECT_THAT(refused("name", numbers({1, 2})), mentions("name", "array of 'f8'"));
  EXPECT_THAT(refused("name", array("U4", 2, "short")), mentions("name", "damaged"));
  EXPECT_THAT(refused("name",
                      "]K\x01"
                      "a"),
              mentions("name", "other than a text"));
  EXPECT_THAT(refused("name", "]" + text(std::string(101, 'x')) + "a"),
              mentions("more than 100 characters"));
}

TEST_F(OldKitti, TheInfoFileIsFoundFromTheWorkingFolder) {
  const auto file = [](const std::string& written) {
    return text_of(translated("data_root: data/kitti/, ann_file: " + written),
                   "val_dataloader.dataset.ann_file");
  };
  EXPECT_EQ(file("data/kitti/infos.pkl"), "infos.pkl");
  EXPECT_EQ(file("lists/infos.pkl"), fs::current_path() / "lists/infos.pkl");
  EXPECT_EQ(file("/lists/infos.pkl"), "/lists/infos.pkl");
}

TEST_F(OldKitti, TheDatasetsOptionsGoWhereTheyBelongToday) {
  const Node config =
      translated("split: testing, pts_prefix: near, pcd_limit_range: [0, -9, -3, 20, 9, 0]",
                 "evaluation: {save_best: KITTI/Overall_3D_AP40_hard}");
  EXPECT_EQ(text_of(config, "val_dataloader.dataset.data_prefix.pts"), "testing/near");
  EXPECT_TRUE(config.find("val_evaluator.0.pcd_limit_range"));
  EXPECT_EQ(text_of(config, "default_hooks.checkpoint.save_best"),
            "Kitti metric/pred_instances_3d/KITTI/Overall_3D_AP40_hard");
}

}  // namespace
}  // namespace keel::detection3d
