#include <zip.h>
#include <zlib.h>

#include "models/clips/clip.h"
#include "models/tasks/sign/metrics/word_errors.h"
#include "models/tasks/sign/networks/inputs.h"
#include "runtime/data/spot_check.h"
#include "runtime/data/transform.h"
#include "runtime/engine/metric.h"
#include "tests/models/component_test.h"

namespace keel::clips {
namespace {

using testing::ElementsAre;
using namespace std::string_literals;

std::vector<std::int64_t> numbers_in(const at::Tensor& tensor) {
  const at::Tensor dense = tensor.to(at::kLong).contiguous();
  return {dense.const_data_ptr<std::int64_t>(),
          dense.const_data_ptr<std::int64_t>() + dense.numel()};
}

// The operations of protocol 3 that these tests need.
std::string pickled_text(const std::string& text) {
  return "X"s + static_cast<char>(text.size()) + "\0\0\0"s + text;
}
std::string pickled_byte(int number) { return "K"s + static_cast<char>(number); }
std::string pickled_floats(const std::vector<int>& shape, const std::vector<float>& values) {
  std::string sides;
  for (const int side : shape) sides += pickled_byte(side);
  const std::string bytes(reinterpret_cast<const char*>(values.data()), 4 * values.size());
  return "cnumpy.core.multiarray\n_reconstruct\n)R(K\x01(" + sides + "tcnumpy\ndtype\n" +
         pickled_text("f4") +
         "\x85R\x89"
         "C" +
         static_cast<char>(bytes.size()) + bytes + "tb";
}

class ClipDatasets : public ClipTest {
 protected:
  // Frame n is red n, and nothing else.
  ClipDatasets() {
    zip_t* archive = zip_open((scratch / "frames.zip").c_str(), ZIP_CREATE, nullptr);
    for (int n = 1; n <= 12; ++n) {
      const at::Tensor pixels = at::tensor({n, 0, 0}).to(at::kByte).expand({4, 6, 3}).contiguous();
      for (const std::string& name : {fmt::format("a b/{}.png", n), fmt::format("a b1/{}.png", n),
                                      fmt::format("flat_{:02}.png", n)}) {
        const fs::path path = scratch.write("frames/" + name, encode_png(pixels));
        zip_file_add(archive, ("in/" + name).c_str(), zip_source_file(archive, path.c_str(), 0, 0),
                     0);
      }
    }
    zip_close(archive);
  }

  static std::vector<std::int64_t> frames_in(const Dataset& data, std::int64_t index,
                                             RandomKey key = RandomKey()) {
    return numbers_in(data.load(index, key).fields.at(kFrames).flatten(1).select(1, 0));
  }

  std::unique_ptr<Dataset> signs(const std::string& options, const std::string& stretch = "") {
    return dataset(
        fmt::format("type: SignDataset, ann_file: corpus, {}, pipeline: [{{type: StretchFrames, "
                    "{}}}, {{type: RawFrameDecode}}]",
                    options, stretch));
  }
};

TEST_F(ClipDatasets, FramesComeFromFoldersAndArchivesAlike) {
  for (const char* place : {"frames", "frames.zip/in", "frames.zip/in/"}) {
    const auto open = [&](const std::string& list, const std::string& sampling) {
      scratch.write("list", list);
      return dataset(fmt::format(
          "type: RawframeDataset, ann_file: list, data_prefix: {{img: {}}}, filename_tmpl: "
          "'{{}}.png', with_offset: true, "
          "pipeline: [{{type: SampleFrames, test_mode: true, {}}}, {{type: RawFrameDecode}}]",
          place, sampling));
    };
    EXPECT_THAT(frames_in(*open("a b 2 10 0", "clip_len: 2, frame_interval: 3, num_clips: 3"), 0),
                ElementsAre(3, 6, 6, 9, 9, 12));
    EXPECT_THAT(frames_in(*open("a b 0 3 0", "clip_len: 5"), 0), ElementsAre(1, 2, 3, 1, 2));
    EXPECT_THAT(frames_in(*open("a b 0 3 0", "clip_len: 5, out_of_bound_opt: repeat_last"), 0),
                ElementsAre(1, 2, 3, 3, 3));
    EXPECT_THAT(refusal([&] { frames_in(*open("a b 0 13 0", "clip_len: 13"), 0); }),
                mentions("a b/13.png"));
    EXPECT_THAT(refusal([&] { open("\na b 12 0", "clip_len: 1"); }),
                mentions("list:2", "offset, count of frames, label"));
    EXPECT_THAT(refusal([&] { open("a 0 3 1\na 0 3 2", "clip_len: 1")->check_labels(2); }),
                mentions("list:2", "start at 1"));
  }
}

TEST_F(ClipDatasets, AJsonListIsReadToo) {
  const auto open = [&](const std::string& entry) {
    scratch.write("list.json", "[" + entry + "]");
    return dataset(
        "type: RawframeDataset, ann_file: list.json, data_prefix: {img: frames}, filename_tmpl: "
        "'{}.png', pipeline: [{type: SampleFrames, clip_len: 2, frame_interval: 2, num_clips: 2, "
        "test_mode: true, test_placement: centered}, {type: RawFrameDecode}]");
  };
  const auto data = open(R"({"frame_dir": "a b", "offset": 2, "total_frames": 10, "label": [1]})");
  EXPECT_THAT(frames_in(*data, 0), ElementsAre(4, 6, 8, 10));
  EXPECT_THAT(data->categories(0), ElementsAre(1));
  for (const char* entry :
       {"3", "[]", R"({"frame_dir": "a", "total_frames": -1, "label": [1]})",
        R"({"frame_dir": "a", "total_frames": 18446744073709551615, "label": [1]})",
        R"({"frame_dir": "a", "total_frames": 4, "label": 1})",
        R"({"frame_dir": "a", "total_frames": 4, "label": [1, 2]})"}) {
    EXPECT_THAT(refusal([&] { open(entry); }), mentions("list.json[0]"));
  }
}

TEST_F(ClipDatasets, BothOfPhoenixsTablesAreRead) {
  for (const char* corpus :
       {"id|folder|signer|annotation\r\nx|a b/*.png|S|B\u00a0 A\r\ny|flat|S|A A A\r\n",
        "ID;Folder;Annotation\n;;\n\"x\";a b/*.png;\"B A\"\ny;flat;A A A\n;;",
        "name|video|start|end|speaker|orth|translation\nx|a b/*.png|-1|-1|S|B A|b\ny|flat|||S|A A "
        "A|"}) {
    scratch.write("corpus", corpus);
    for (const std::string place : {"frames", "frames.zip/in"}) {
      const auto data = signs("data_prefix: {img: " + place + "}", "max_frames: 9");
      EXPECT_THAT(data->classes().names, ElementsAre("<s>", "<unk>", "A", "B"));
      EXPECT_THAT(data->categories(0), ElementsAre(3, 2));
      for (const int i : {0, 1}) {
        EXPECT_THAT(frames_in(*data, i), ElementsAre(1, 2, 4, 5, 7, 8, 10, 11));
      }
      EXPECT_THAT(summarize_problems(data->problems()),
                  ElementsAre(mentions("1 x too few frames", "(y)")));
    }
  }
}

TEST_F(ClipDatasets, StretchingKeepsTheOrderTheBudgetAndAMultipleOfFour) {
  scratch.write("corpus", "id|folder|annotation\nx|a b|A");
  const auto data = signs("data_prefix: {img: frames}", "ratio_range: [0.3, 3], max_frames: 30");
  std::set<std::size_t> lengths;
  for (int trial = 0; trial < 60; ++trial) {
    const auto frames = frames_in(*data, 0, RandomKey(trial));
    EXPECT_TRUE(std::ranges::is_sorted(frames));
    EXPECT_EQ(std::set(frames.begin(), frames.end()).size(),
              std::min<std::size_t>(frames.size(), 12));
    lengths.insert(frames.size());
  }
  EXPECT_THAT(lengths, ElementsAre(4, 8, 12, 16, 20, 24, 28));
  EXPECT_EQ(frames_in(*data, 0, RandomKey::worst_case()).size(), 28);
}

TEST_F(ClipDatasets, AVideoOverTheBudgetCanLoseItsEnds) {
  scratch.write("corpus", "id|folder|annotation\nx|a b|A");
  EXPECT_THAT(frames_in(*signs("data_prefix: {img: frames}", "max_frames: 4, too_long: trim"), 0),
              ElementsAre(5, 6, 7, 8));
}

TEST_F(ClipDatasets, KeypointsOfAnotherSizeAreScaledToTheFrames) {
  scratch.write("corpus", "id|folder|annotation\nx|a b|A");
  scratch.write("points",
                "\x80\x03}" + pickled_text("x") + pickled_floats({1, 1, 2}, {7, 4.5}) + "s.");
  const auto data =
      signs("data_prefix: {img: frames}, keypoint_file: points, keypoint_size: [8, 18]");
  EXPECT_THAT(numbers_in(data->load(0, RandomKey()).fields.at(kKeypoints)[0].round()),
              ElementsAre(2, 2));
}

TEST_F(ClipDatasets, TorchvisionsStyleClipsEachChangeAndKeepsTheAspect) {
  const auto after = [&](const std::string& step, const at::Tensor& frames, int seed = 0) {
    Sample sample;
    sample.fields[kFrames] = frames;
    Random random{RandomKey(seed)};
    build<Transform>(step, {registry})->apply(sample, random);
    return sample.fields.at(kFrames);
  };
  const at::Tensor red = at::tensor({200, 0, 0}).to(at::kByte).expand({1, 10, 40, 3});
  const std::string jitter = "{type: ColorJitter, style: torchvision, saturation: 0, ";
  EXPECT_THAT(
      numbers_in(after(jitter + "brightness: 0, contrast: 0, hue: [0.25, 0.25]}", red)[0][0][0]),
      ElementsAre(100, 200, 0));
  std::set<int> greys;
  for (int seed = 0; seed < 12; ++seed) {
    greys.insert(after(jitter + "brightness: [2, 2], contrast: [0, 0], hue: 0}", red, seed)
                     .max()
                     .item<int>());
  }
  EXPECT_THAT(greys, ElementsAre(76, 120));  // The first is the grey of a red of 255, not of 400.

  const std::string crop =
      "{type: RandomResizedCrop, area_range: [1, 1], aspect_ratio_range: [1, 2]";
  EXPECT_THAT(after(crop + "}", red).sizes(), ElementsAre(1, 10, 10, 3));
  EXPECT_THAT(after(crop + ", style: torchvision}", red).sizes(), ElementsAre(1, 10, 20, 3));
}

TEST_F(ClipDatasets, AVocabularyThatLacksMostGlossesIsRefused) {
  scratch.write("corpus", "id|folder|annotation\nx|a b|A B");
  scratch.write("ids", "<s>\n<unk>\na\nb\n");
  const std::string options = "data_prefix: {img: frames}, gloss2id_file: ids";
  EXPECT_THAT(refusal([&] { signs(options); }), mentions("lacks 2 of the 2", "lower_case: true"));
  EXPECT_THAT(signs(options + ", lower_case: true")->categories(0), ElementsAre(2, 3));
}

TEST_F(ClipDatasets, SlrtsPicklesAreReadAsData) {
  const std::string corpus = "\x80\x03](}(" + pickled_text("name") + pickled_text("x") +
                             pickled_text("gloss") + pickled_text("B C") + pickled_text("sign") +
                             "cos\nsystem\n" + pickled_text("touch ran") + "\x85R" + "ue.";
  gzFile zipped = gzopen((scratch / "corpus").c_str(), "wb");
  gzfwrite(corpus.data(), 1, corpus.size(), zipped);
  gzclose(zipped);
  scratch.write("ids", "\x80\x03}(" + pickled_text("<s>") + pickled_byte(0) +
                           pickled_text("<unk>") + pickled_byte(1) + pickled_text("<mask>") +
                           pickled_byte(2) + pickled_text("b") + pickled_byte(2) + "u.");
  const auto open = [&](const std::string& name, const std::vector<int>& shape) {
    scratch.write("points", "\x80\x03}" + pickled_text(name) + "}" + pickled_text("keypoints") +
                                pickled_floats(shape, {1, 2, 0, 3, 4, 0, 5, 6, 0, 7, NAN, 0}) +
                                "ss.");
    return signs(
        "gloss2id_file: ids, lower_case: true, keypoint_file: points, use_keypoints: [1], "
        "raw_size: [20, 10]");
  };
  const auto data = open("x", {2, 2, 3});
  EXPECT_THAT(data->classes().names, ElementsAre("<s>", "<unk>", "b"));
  EXPECT_THAT(data->categories(0), ElementsAre(2, 1));
  const Sample sample = data->load(0, RandomKey());
  EXPECT_THAT(sample.fields.at(kFrames).sizes(), ElementsAre(4, 20, 10, 0));
  EXPECT_THAT(numbers_in(sample.fields.at(kKeypoints)),
              ElementsAre(3, 4, 3, 4, 7, -100000, 7, -100000));
  EXPECT_FALSE(fs::exists("ran"));

  EXPECT_THAT(refusal([&] { open("y", {2, 2, 3}); }),
              mentions("points: has no keypoints for x", "corpus[0]"));
  EXPECT_THAT(refusal([&] { open("x", {3, 2, 3}); }), mentions("points: x", "damaged"));
  EXPECT_THAT(refusal([&] { open("x", {4, 1, 3}); }), mentions("has 1 points", "use_keypoints"));
  fs::resize_file(scratch / "corpus", 30);
  EXPECT_THAT(refusal([&] { open("x", {2, 2, 3}); }), mentions("corpus", "cut short"));
}

TEST_F(ClipDatasets, HeatmapsStayOnTheirPixelsThroughCropsAndResizing) {
  const auto data = build<Dataset>(
      "{type: GeneratedSigns, size: 30, image_size: 64, pipeline: [{type: StretchFrames}, {type: "
      "RawFrameDecode}, "
      "{type: RandomResizedCrop, area_range: [0.7, 1]}, {type: Resize, scale: [96, 40], "
      "keep_ratio: false}]}",
      {registry, log});
  for (std::int64_t i = 0; i < data->size(); ++i) {
    const Fields batch = sign::collate_videos({{data->load(i, RandomKey(i))}}, true);
    const at::Tensor heat =
        sign::draw_heatmaps(batch.at(kKeypoints), 2 * batch.at(kZoom), {40, 96}, {})[0][0][4];
    const at::Tensor pixels =
        batch.at(kFrames)[0][4].slice(0, 0, {}, 2).slice(1, 0, {}, 2).to(at::kFloat);
    const at::Tensor is_shape = pixels.amax(2) - pixels.amin(2) > 40;
    if (heat.max().item<float>() > 0.5) {
      EXPECT_TRUE(is_shape.flatten()[heat.argmax()].item<bool>()) << i;
    }
    EXPECT_LT((heat > 0).sum().item<int>(), 20);
  }
}

TEST_F(ClipDatasets, TheBestHeadIsTheOneWithTheFewestErrors) {
  const Classes classes{{"<s>", "A", "B"}, 3};
  const Clip clip{.name = "x", .sentence = "A B"};
  const auto says = [](std::int64_t first, std::int64_t second) {
    return (9.0 * at::one_hot(at::tensor({first, second}), 3)).log_softmax(1).unsqueeze(0);
  };
  const auto rate = [&](const std::string& head) {
    const auto metric = build<Metric>("{type: WERMetric, head: " + head + "}", {classes, log});
    metric->process(
        {.names = {"x"}, .records = {&clip}},
        {{"steps", at::tensor({2L})}, {"ensemble", says(0, 0)}, {"keypoint", says(1, 0)}});
    ProcessGroup alone;
    return metric->compute(alone).at("wer");
  };
  EXPECT_EQ(rate("ensemble"), 100);
  EXPECT_EQ(rate("best"), 50);
}

TEST(WordErrors, FollowTheCheapestAlignment) {
  const auto count = [](const std::string& truth, const std::string& found) {
    const auto words = [](const std::string& text) {
      return sign::clean_glosses(text, sign::Cleanup::none);
    };
    return sign::count_word_errors(words(truth), words(found));
  };
  EXPECT_THAT(count("a b c", "a x c d"), testing::FieldsAre(0, 1, 1));
  EXPECT_THAT(count("a b", "b a"), testing::FieldsAre(1, 1, 0));  // Two replacements would cost 8.
  EXPECT_THAT(count("a b", ""), testing::FieldsAre(2, 0, 0));
}

TEST(WordErrors, PhoenixsProtocolCleansTheGlosses) {
  const std::string sentence =
      "__ON__ loc-NORD NORD __PU__ WIE AUSSEHEN A B C SUEDRAUM cl-REGEN-PLUSPLUS ZEIGEN ";
  EXPECT_THAT(
      sign::clean_glosses(sentence, sign::Cleanup::phoenix_2014),
      ElementsAre("__ON__", "NORD", "WIE-AUSSEHEN", "A+B+C", "SUED", "REGEN", "ZEIGEN-BILDSCHIRM"));
  EXPECT_THAT(sign::clean_glosses(sentence, sign::Cleanup::phoenix_2014t),
              ElementsAre("NORD", "WIE-AUSSEHEN", "A+B+C", "SUED", "REGEN", "ZEIGEN"));
}

}  // namespace
}  // namespace keel::clips
