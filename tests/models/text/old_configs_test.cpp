// MMOCR 0.x's configs, annotations and weights.

#include <set>

#include "models/text/record.h"
#include "runtime/weights/ctc_blank.h"
#include "runtime/weights/old_names.h"
#include "runtime/weights/weights.h"
#include "runtime/weights/weights_file.h"
#include "tests/models/component_test.h"

namespace keel::text {
namespace {

using testing::ElementsAre;
using testing::Key;

class OldMmocr : public TextTest {
 protected:
  // `train` is the value of `data.train`.
  static Node translated(const std::string& model, const std::string& train,
                         const std::string& more = "") {
    return load_config_text(fmt::format("model: {}\ndata: {{train: {}}}\n{}", model, train, more),
                            "old.yaml", {})
        .tree;
  }

  std::unique_ptr<Dataset> old_dataset(const std::string& options) {
    const Node config = translated(
        "{type: DBNet}", fmt::format("{{data_root: '{}', {}}}", scratch.path().string(), options));
    const Options section = Options(config).section("train_dataloader").section("dataset");
    section.set_scope("mmocr");
    return registry.build<Dataset>(section, {registry, log});
  }

  static std::vector<std::string> labels_of(const Dataset& data) {
    std::vector<std::string> labels(data.size());
    for (std::int64_t i = 0; i < data.size(); ++i)
      labels[i] = label_of(text_image_of(data.record(i)));
    return labels;
  }

  // A page of 100 x 50 pixels with two texts, and three annotations that MMOCR 0.x leaves out.
  void write_page() {
    scratch.write("a.png", blank_png());
    scratch.write("a.json", R"({
      "images": [{"id": 1, "file_name": "a.png", "height": 50, "width": 100}],
      "annotations": [{"image_id": 1, "category_id": 1, "bbox": [20, 10, 20, 10]},
                      {"image_id": 1, "category_id": 1, "bbox": [60, 30, 20, 10]},
                      {"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9], "ignore": true},
                      {"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 0.5]},
                      {"image_id": 1, "category_id": 2, "bbox": [0, 0, 9, 9]}],
      "categories": [{"id": 1, "name": "text"}, {"id": 2, "name": "logo"}]})");
  }

  // Loads a classifier whose rows are 0, 1, 2 and so on, from a file with that `meta` key.
  std::vector<float> loaded_rows(std::string_view key, const std::vector<std::string>& classes) {
    const std::string name = "decoder.decoder.bias";
    Weights file{{{"backbone.cnn.conv0.bias", at::zeros({1})},
                  {name, at::arange(std::ssize(classes), at::kFloat)}}};
    const PickleValue text{.kind = PickleValue::Kind::text, .text = key};
    const PickleValue meta{.kind = PickleValue::Kind::dict, .entries = {{&text, &text}}};
    note_blank_place(file, meta, PickleValue::none());
    const at::Tensor rows = at::zeros({std::ssize(classes)});
    const WeightFitting fitting{{{classes, std::ssize(classes)}, {{rows, ClassRows{}}}}};
    load_weights({{name, rows}}, parse_weights(safetensors_bytes(file), "exported"), {"old.pth"},
                 {Match::all, log, fitting});
    return {rows.const_data_ptr<float>(), rows.const_data_ptr<float>() + rows.numel()};
  }
};

TEST_F(OldMmocr, AListIsReadByItsKeysAndRepeated) {
  scratch.write("labels", "a.png New York\nb.png exit\n");
  const auto list = [&](const std::string& loader) {
    return old_dataset("type: OCRDataset, ann_file: labels, loader: {" + loader + "}");
  };
  const std::string parser =
      "parser: {type: LineStrParser, keys: [text, filename], keys_idx: [1, 0]}";
  EXPECT_THAT(labels_of(*list("repeat: 1.5, " + parser)), ElementsAre("New", "exit", "New"));
  EXPECT_THAT(refusal([&] { list("repeat: 1e12, " + parser); }), mentions("old.yaml:2", "repeat"));
  EXPECT_THAT(refusal([&] { list("file_storage_backend: http, " + parser); }),
              mentions("old.yaml:2", "file_storage_backend"));
  EXPECT_THAT(refusal([&] { list("parser: {type: LineStrParser, keys: [name, text]}"); }),
              mentions("old.yaml:2", "'filename'"));
}

TEST_F(OldMmocr, IcdarDatasetLeavesOutWhatItLeftOut) {
  write_page();
  const std::string options = "type: IcdarDataset, ann_file: a.json";
  EXPECT_EQ(text_image_of(dataset(options)->record(0)).regions.size(), 5);
  const auto old = old_dataset(options);
  EXPECT_EQ(text_image_of(old->record(0)).regions.size(), 2);
  EXPECT_EQ(old->problems().size(), 3);
  EXPECT_THAT(refusal([&] { old_dataset(options + ", classes: [word]"); }),
              mentions("old.yaml:2", "none of them", "logo"));
}

TEST_F(OldMmocr, TheCropCutsNoTextAndIsPaddedWithTheMeanColour) {
  write_page();
  const auto data = old_dataset(
      "type: IcdarDataset, ann_file: a.json, pipeline: [{type: LoadImageFromFile}, "
      "{type: LoadTextAnnotations, with_mask: true, poly2mask: false}, "
      "{type: Normalize, mean: [10, 20, 30], std: [1, 1, 1]}, "
      "{type: EastRandomCrop, target_size: [32, 400]}]");
  std::set<std::size_t> counts;
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    const Sample sample = data->load(0, RandomKey(seed));
    const at::Tensor& image = sample.fields.at(kImage);
    ASSERT_THAT(image.sizes(), ElementsAre(400, 32, 3));
    EXPECT_TRUE(image[399][0].equal(at::tensor({30, 20, 10}).to(at::kByte)));
    counts.insert(regions_of(sample).size());
    for (const Region& region : regions_of(sample)) {
      const Extent extent(region.polygon);
      EXPECT_FALSE(extent.low.x < -0.01 && extent.high.x > 0.01);
      EXPECT_FALSE(extent.low.x < 31.99 && extent.high.x > 32.01);
    }
  }
  EXPECT_THAT(counts, ElementsAre(1, 2));
}

TEST_F(OldMmocr, TheTargetsMoveToTheLossOnlyFromThePipelinesEnd) {
  const auto with = [](const std::string& steps) {
    return translated("{type: DBNet, bbox_head: {type: DBHead}}",
                      "{type: UniformConcatDataset, datasets: [[{type: IcdarDataset}]], pipeline: "
                      "[[{type: DBNetTargets, min_short_size: 3}" +
                          steps + "]]}",
                      "evaluation: {save_best: '0_hmean-iou:hmean'}");
  };
  const Node config = with("");
  const Options loss = Options(config).section("model").section("det_head").section("module_loss");
  EXPECT_EQ(loss.get<double>("min_sidelength"), 3);
  EXPECT_EQ(loss.get<double>("weight_thr"), 1);
  EXPECT_TRUE(loss.section("loss_prob").get<bool>("use_sigmoid"));
  EXPECT_EQ(*config.find("default_hooks.checkpoint.save_best")->get_if<std::string>(),
            "0/icdar/hmean");

  const Node flipped = with(", {type: RandomFlip, flip_ratio: 0.5}");
  EXPECT_THAT(
      *flipped.find("train_dataloader.dataset.datasets.0.pipeline.0.type")->get_if<std::string>(),
      mentions("DBNetTargets before"));
}

TEST_F(OldMmocr, OnlyDbHeadIsRenamed) {
  const at::Tensor value = at::zeros({1});
  EXPECT_THAT(with_current_names({{"bbox_head.binarize.0.weight", value},
                                  {"bbox_head.retina_cls.bias", value},
                                  {"module.bbox_head.threshold.1.bias", value}}),
              ElementsAre(Key("bbox_head.retina_cls.bias"), Key("det_head.binarize.0.weight"),
                          Key("module.det_head.threshold.1.bias")));
}

TEST_F(OldMmocr, TheBlanksRowGoesWhereTheModelHasItEvenAfterAnExport) {
  const std::vector<std::string> todays{"a", "A", "<PAD>", "<UKN>"};
  const std::vector<std::string> old{"<PAD>", "a", "A", "<UKN>"};
  EXPECT_THAT(loaded_rows("mmcv_version", todays), ElementsAre(1, 2, 0, 3));
  EXPECT_THAT(loaded_rows("mmcv_version", {"a", "A", "<PAD>"}), ElementsAre(1, 2, 0));
  EXPECT_THAT(loaded_rows("mmengine_version", old), ElementsAre(2, 0, 1, 3));
  for (const auto& [key, classes] :
       {std::pair{"mmcv_version", old}, std::pair{"mmengine_version", todays},
        std::pair{"time", old}, std::pair{"time", todays}})
    EXPECT_THAT(loaded_rows(key, classes), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(refusal([&] { loaded_rows("mmcv_version", {"a", "_"}); }), mentions("padding_token"));
}

}  // namespace
}  // namespace keel::text
