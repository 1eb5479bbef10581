#include <map>

#if __has_include(<lmdb.h>)
#include <lmdb.h>
#endif

#include "models/text/geos.h"
#include "models/text/record.h"
#include "runtime/data/spot_check.h"
#include "tests/models/component_test.h"

namespace keel::text {
namespace {

using testing::ElementsAre;

// Each text with its area: "a.png: 18 'EXIT', 4 '###' ignored".
std::vector<std::string> contents(const Dataset& data) {
  std::vector<std::string> lines;
  for (std::int64_t i = 0; i < data.size(); ++i) {
    std::vector<std::string> parts;
    for (const Region& region : text_image_of(data.record(i)).regions) {
      parts.push_back(fmt::format("{:g} '{}'{}", area_of(region.polygon), region.text,
                                  region.ignored ? " ignored" : ""));
    }
    lines.push_back(
        fmt::format("{}: {}", fs::path(data.name(i)).filename().string(), fmt::join(parts, ", ")));
  }
  return lines;
}

class TextDatasets : public TextTest {
 protected:
  std::unique_ptr<Dataset> icdar(const std::string& text) {
    scratch.write("images/a.png", blank_png());
    scratch.write("gt/gt_a.txt", text);
    return dataset(
        "type: IcdarFolderDataset, data_prefix: {img_path: images, ann_path: gt}, pipeline: "
        "[{type: LoadImageFromFile}, {type: LoadOCRAnnotations, with_polygon: true}]");
  }

  std::unique_ptr<Dataset> from_file(const std::string& options, const std::string& text) {
    scratch.write("labels", text);
    return dataset("ann_file: labels, " + options);
  }
};

TEST_F(TextDatasets, IcdarTranscriptsKeepTheirCommasHoweverTheFileWasSaved) {
  for (const std::string text :
       {"0,0,9,0,9,2,0,2,100,000\n1,1,3,1,3,3,1,3,###\n0,0,1,0,1,1,0,1",
        "\xef\xbb\xbf"
        "0,0,9,0,9,2,0,2,100,000 \r\n\r\n1, 1, 3.0, 1, 3, 3, 1, 3,###\r\n0,0,1,0,1,1,0,1,\r\n"}) {
    EXPECT_THAT(contents(*icdar(text)), ElementsAre("a.png: 18 '100,000', 4 '###' ignored, 1 ''"));
  }
  EXPECT_THAT(refusal([&] { icdar("\n0,0,9,0,9,2,EXIT"); }), mentions("gt_a.txt:2", "x4,y4"));
  EXPECT_THAT(refusal([&] { icdar("0,0,9,0,9,2,0,2,caf\xe9"); }), mentions("gt_a.txt:1", "UTF-8"));
}

TEST_F(TextDatasets, FlawedPolygonsAreMendedOrLeftOutAndCounted) {
  const auto data = icdar(
      "0,0,10,10,10,0,0,10,crossed\n0,0,5,0,9,0,2,0,flat\n0,0,nan,0,1,1,0,1,nan\n"
      "90,0,120,0,120,10,90,10,overhanging\n200,0,220,0,220,10,200,10,outside");
  EXPECT_THAT(summarize_problems(data->problems()),
              ElementsAre(mentions("1 x", "crosses itself", "a.png"),
                          mentions("1 x", "without area"), mentions("1 x", "not finite")));
  const std::vector<Region> regions = regions_of(data->load(0, RandomKey()));
  ASSERT_EQ(regions.size(), 2);
  for (const Region& region : regions) EXPECT_EQ(area_of(region.polygon), 100);
}

TEST_F(TextDatasets, FilesWithoutAPartnerAreReported) {
  scratch.write("images/b.png", blank_png());
  scratch.write("gt/gt_c.txt", "");
  const auto data = icdar("");
  EXPECT_THAT(contents(*data), ElementsAre("a.png: "));
  EXPECT_THAT(summarize_problems(data->problems()),
              ElementsAre(mentions("b.png"), mentions("gt_c.txt")));
  EXPECT_THAT(
      refusal([&] { dataset("type: IcdarFolderDataset, data_prefix: {img_path: images}"); }),
      mentions("2 images", "ann_path"));
}

TEST_F(TextDatasets, EveryFormatOfPolygonsMeansTheSame) {
  const auto same = ElementsAre("a.png: 18 'x', 4 '###' ignored");
  const std::string coco =
      R"([{"image_id": 3, "segmentation": [[0,0,9,0,9,2,0,2]], "text": "x", "iscrowd": 0},)"
      R"( {"image_id": 3, "bbox": [1,1,2,2], "segmentation": [], "text": "###", "iscrowd": 1}])";
  EXPECT_THAT(contents(*from_file("type: OCRDataset", R"({"data_list": [{"img_path": "dir\\a.png",
      "instances": [{"polygon": [0,0,9,0,9,2,0,2], "text": "x", "ignore": false},
                    {"bbox": [1,1,3,3], "text": "###", "ignore": true}]}]})")),
              same);
  EXPECT_THAT(contents(*from_file("type: IcdarDataset",
                                  R"({"annotations": )" + coco +
                                      R"(, "images": [{"id": 3, "file_name": "a.png"}]})")),
              same);
  EXPECT_THAT(contents(*from_file("type: TextDetDataset",
                                  R"({"file_name": "a.png", "annotations": )" + coco + "}\n\n")),
              same);
  scratch.write("a.png", blank_png());
  scratch.write("a.json", R"({"shapes": [{"label": "x", "points": [[0,0],[9,0],[9,2],[0,2]]},
      {"label": "###", "points": [[3,3],[1,1]], "shape_type": "rectangle"}]})");
  EXPECT_THAT(contents(*dataset("type: LabelmeDataset")), same);
}

TEST_F(TextDatasets, AFaultInJsonIsPlaced) {
  const auto read = [&](const std::string& polygon) {
    return refusal([&] {
      from_file("type: OCRDataset",
                "{\"data_list\": [{\"img_path\": \"a\", \"instances\":\n[{}, {\"polygon\": " +
                    polygon + "}]}]}");
    });
  };
  EXPECT_THAT(read("[1, 2, 3]"),
              mentions("labels:2", "data_list[0].instances[1].polygon", "3 numbers"));
  EXPECT_THAT(read(fmt::format("{}", std::vector(9000, 1))), mentions("limit of 8192"));
  EXPECT_THAT(refusal([&] { from_file("type: RecogTextDataset", "\n\n{\"filename\": \"a\"}"); }),
              mentions("labels:3", "has no \"text\""));
}

TEST_F(TextDatasets, ListsKeepSpacesInLabels) {
  const auto same = ElementsAre("a.png: 0 'New York'", "b.png: 0 '東京'");
  const std::string list = "type: RecogTextDataset, parser_cfg: {type: LineStrParser";
  EXPECT_THAT(contents(*from_file(list + "}", "a.png New York\r\nb.png 東京 \r\n")), same);
  EXPECT_THAT(contents(*from_file(list + ", separator: \"\\t\", keys_idx: [2, 0]}",
                                  "New York\t1\ta.png\n東京\t2\tb.png")),
              same);
  EXPECT_THAT(contents(*from_file("type: RecogTextDataset",
                                  "{\"filename\": \"a.png\", \"text\": \"New York\"}\n"
                                  "{\"text\": \"\\u6771\\u4eac\", \"filename\": \"b.png\"}")),
              same);
  EXPECT_THAT(refusal([&] { from_file(list + "}", "a.png\tA"); }),
              mentions("labels:1", "separator"));
  EXPECT_THAT(refusal([&] { from_file("type: RecogTextDataset", "a.png A"); }),
              mentions("labels:1", "LineStrParser"));
}

TEST_F(TextDatasets, AWrapperLendsItsPipeline) {
  const auto joined = [&](const std::string& own, const std::string& more) {
    return build<Dataset>(
        "{type: ConcatDataset, pipeline: [{type: Resize, scale: [9, 32]}], datasets: "
        "[{type: GeneratedWords, size: 2, pipeline: " +
            own + "}]" + more + "}",
        {registry, log});
  };
  const std::string own = "[{type: Resize, scale: [7, 32]}]";
  EXPECT_EQ(joined("null", "")->load(1, RandomKey()).fields.at(kImage).size(1), 9);
  EXPECT_EQ(joined(own, ", force_apply: true")->load(1, RandomKey()).fields.at(kImage).size(1), 9);
  EXPECT_THAT(refusal([&] { joined(own, ""); }), mentions("datasets.0.pipeline", "force_apply"));
}

TEST_F(TextDatasets, DamagedFilesAreReadOrRefusedButNeverCrash) {
  const Named<std::string> seeds{
      {"type: OCRDataset",
       R"({"data_list": [{"img_path": "a", "width": 9, "height": 9, "instances": [{"polygon": [0,0,19,0,9,2,0,2], "text": "x"}]}]})"},
      {"type: TextDetDataset",
       R"({"file_name": "a", "annotations": [{"segmentation": [[0,0,9,0,9,2]], "bbox": [1,1,2,2]}]})"},
      {"type: RecogTextDataset, parser_cfg: {type: LineStrParser}", "a.png 東京\nb.png x y\n"}};
  constexpr std::string_view kBytes = "09-e.,[]{}\" \n\\\xe6";
  Random random(RandomKey(3));
  int refused = 0;
  for (const auto& [type, seed] : seeds) {
    for (int trial = 0; trial < 300; ++trial) {
      std::string text = seed;
      text[random.below(std::ssize(text))] = kBytes[random.below(std::ssize(kBytes))];
      try {
        EXPECT_GT(from_file(type, text)->size(), 0);
      } catch (const InputError& error) {
        EXPECT_THAT(error.what(), testing::AnyOf(mentions("labels"), mentions("no samples")))
            << text;
        ++refused;
      }
    }
  }
  EXPECT_THAT(refused, testing::AllOf(testing::Gt(300), testing::Lt(850)));
}

#if __has_include(<lmdb.h>)
void write_lmdb(const fs::path& folder, std::map<std::string, std::string> entries) {
  fs::remove_all(folder);
  fs::create_directories(folder);
  MDB_env* environment = nullptr;
  MDB_txn* transaction = nullptr;
  MDB_dbi table = 0;
  mdb_env_create(&environment);
  mdb_env_open(environment, folder.c_str(), 0, 0644);
  mdb_txn_begin(environment, nullptr, 0, &transaction);
  mdb_dbi_open(transaction, nullptr, 0, &table);
  for (auto& [key, value] : entries) {
    MDB_val name{key.size(), const_cast<char*>(key.data())};
    MDB_val bytes{value.size(), value.data()};
    mdb_put(transaction, table, &name, &bytes, 0);
  }
  EXPECT_EQ(mdb_txn_commit(transaction), MDB_SUCCESS);
  mdb_env_close(environment);
}

TEST_F(TextDatasets, LmdbHoldsImagesOrNamesThem) {
  const auto open = [&] {
    return dataset("type: RecogLMDBDataset, ann_file: db, img_color_type: grayscale");
  };
  write_lmdb(scratch / "db",
             {{"num-samples", "1"}, {"label-000000001", R"({"filename": "a.png", "text": "é"})"}});
  EXPECT_THAT(contents(*open()), ElementsAre("a.png: 0 'é'"));

  write_lmdb(scratch / "db", {{"num-samples", "2"},
                              {"label-000000001", "{"},
                              {"label-000000002", "b"},
                              {"image-000000001", blank_png()}});
  EXPECT_THAT(contents(*open()), ElementsAre("image-000000001: 0 '{'", "image-000000002: 0 'b'"));
  EXPECT_THAT(open()->load(0, RandomKey()).fields.at(kImage).sizes(), ElementsAre(50, 100, 1));
  EXPECT_THAT(refusal([&] { open()->load(1, RandomKey()); }), mentions("has no image-000000002"));

  const fs::path file = scratch / "db/data.mdb";
  fs::resize_file(file, fs::file_size(file) - 1);
  EXPECT_THAT(refusal(open), mentions("data.mdb", "cut short"));
  scratch.write("db/data.mdb", std::string(10'000, 'x'));
  EXPECT_THAT(refusal(open), mentions("data.mdb", "not an LMDB file"));
}

TEST_F(TextDatasets, TheEarliestLmdbsHoldLinesUnderTheirNumbers) {
  const auto words = [&] { return dataset("type: RecogLMDBDataset, ann_file: db"); };
  write_lmdb(scratch / "db", {{"total_number", "2"}, {"0", "a.png EXIT"}, {"1", "b.png 42"}});
  EXPECT_THAT(contents(*words()), ElementsAre("a.png: 0 'EXIT'", "b.png: 0 '42'"));
  write_lmdb(scratch / "db", {{"total_number", "4000000000"}, {"0", "a.png EXIT"}});
  EXPECT_THAT(refusal(words), mentions("has no 1"));
  write_lmdb(scratch / "db", {{"total_number", "1"}, {"0", "a.png"}});
  EXPECT_THAT(refusal(words), mentions("entry 0", "a space"));

  write_lmdb(scratch / "db",
             {{"total_number", "1"},
              {"0", R"({"file_name": "a.png", "annotations": [{"bbox": [1, 1, 2, 3]}]})"}});
  EXPECT_THAT(contents(*dataset("type: TextDetDataset, ann_file: db, file_format: lmdb")),
              ElementsAre("a.png: 6 ''"));
}
#endif

}  // namespace
}  // namespace keel::text
