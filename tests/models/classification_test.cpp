#include <zlib.h>

#include "keel/models.h"
#include "models/image/image.h"
#include "models/tasks/classification/parts.h"
#include "runtime/core/text.h"
#include "runtime/engine/metric.h"
#include "runtime/model/model.h"
#include "tests/models/encode.h"
#include "tests/support/expect.h"
#include "tests/support/scratch.h"

namespace keel {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;

class Classification : public testing::Test {
 protected:
  Classification() { register_models(registry); }

  std::unique_ptr<Dataset> dataset(const std::string& settings,
                                   const std::vector<std::string>& training_classes = {}) {
    const InlineConfig config(
        fmt::format("{{data_root: {}, {}}}", scratch.path().string(), settings));
    return registry.build<Dataset>(config.options, {registry, log, training_classes});
  }

  static std::vector<std::int64_t> labels(const Dataset& data) {
    std::vector<std::int64_t> all(data.size());
    for (std::int64_t i = 0; i < data.size(); ++i) all[i] = data.categories(i).front();
    return all;
  }

  void add_images(const std::vector<std::string>& names) const {
    for (const auto& name : names) scratch.write(name, encode_png(at::ones({2, 3, 3}, at::kByte)));
  }

  std::unique_ptr<Model> model(const std::string& settings) const {
    const InlineConfig config(fmt::format("model: {{type: ImageClassifier, {}}}", settings));
    return build_model(config.options, registry, {{{}, 1000}, {{kImage, {32, 32, 3}}}}, {});
  }

  Registry registry;
  Scratch scratch;
  Log log;
};

TEST_F(Classification, FoldersAreClassesWhateverClutterTheyHold) {
  add_images({"rosé/a.JPG", "daisy/sub/b.png", "daisy/._b.png", ".cache/c.png"});
  scratch.write("daisy/notes.txt", "Picked in May.");
  const auto data = dataset("type: CustomDataset, pipeline: [{type: LoadImageFromFile}]");
  EXPECT_THAT(data->classes().names, ElementsAre("daisy", "rosé"));
  EXPECT_THAT(labels(*data), ElementsAre(0, 1));
  EXPECT_THAT(data->load(1, RandomKey()).fields.at(kImage).sizes(), ElementsAre(2, 3, 3));

  scratch.write("rosé/a.JPG", "");
  EXPECT_THAT(refusal([&] { data->load(1, RandomKey()); }), mentions("rosé/a.JPG", "empty"));
}

TEST_F(Classification, ASplitThatLacksAClassKeepsTheTrainingSetsNumbers) {
  add_images({"a/1.png", "c/1.png"});
  EXPECT_THAT(labels(*dataset("type: CustomDataset", {"a", "b", "c"})), ElementsAre(0, 2));
  EXPECT_THAT(refusal([&] { dataset("type: CustomDataset, classes: [a, b]"); }),
              mentions("Classes: a, b", "Folders: a, c"));
}

TEST_F(Classification, AnEmptyDatasetIsRefused) {
  EXPECT_THAT(refusal([&] { dataset("type: CustomDataset"); }), mentions("has no samples"));
}

TEST_F(Classification, ListsAreReadAsPeopleSaveThem) {
  add_images({"in/my cat.png", "in/b.png"});
  scratch.write("list.txt", "\xef\xbb\xbfin/my cat.png 1  \r\n\r\nin\\b.png\t0");
  EXPECT_THAT(labels(*dataset("type: CustomDataset, ann_file: list.txt")), ElementsAre(1, 0));
}

TEST_F(Classification, ABadLineOfAListIsNamed) {
  add_images({"a.png"});
  const auto refused = [&](const std::string& list) {
    scratch.write("list.txt", list);
    return refusal([&] { dataset("type: CustomDataset, ann_file: list.txt")->check_labels(2); });
  };
  EXPECT_THAT(refused("a.png 1\n\na.png 2"), mentions("list.txt:3: label 2", "may start at 1"));
  EXPECT_THAT(refused("a.png 0\nb.png 1"), mentions("list.txt:2", "b.png does not exist"));
  EXPECT_THAT(refused("a.png -1"), mentions("list.txt:1", "is not a path, a space and a label"));
}

TEST_F(Classification, ReadsIdxFilesGzippedOrNot) {
  const std::string images = "\0\0\x08\x03\0\0\0\x02\0\0\0\x01\0\0\0\x02\x01\x02\x03\x04"s;
  gzFile file = gzopen((scratch / "t10k-images-idx3-ubyte.gz").c_str(), "wb");
  gzfwrite(images.data(), 1, images.size(), file);
  gzclose(file);
  scratch.write("t10k-labels-idx1-ubyte", "\0\0\x08\x01\0\0\0\x02\x09\x04"s);
  const auto data = dataset("type: FashionMNIST, split: test");
  EXPECT_THAT(labels(*data), ElementsAre(9, 4));
  EXPECT_EQ(data->load(1, RandomKey()).fields.at(kImage)[0][1][0].item<int>(), 4);

  scratch.write("t10k-labels-idx1-ubyte", "\0\0\x08\x01\0\0\0\x02\x09"s);
  EXPECT_THAT(refusal([&] { dataset("type: MNIST, split: test"); }),
              mentions("labels", "cut short"));
}

TEST_F(Classification, ReadsCifarsBinaryVersion) {
  std::string record =
      "\x03\x2a" + std::string(1024, 1) + std::string(1024, 2) + std::string(1024, 3);
  record[2 + 32] = 9;
  scratch.write("cifar-100-binary/test.bin", record);
  const auto data = dataset("type: CIFAR100, split: test");
  EXPECT_THAT(labels(*data), ElementsAre(42));
  EXPECT_TRUE(
      data->load(0, RandomKey()).fields.at(kImage)[1][0].equal(at::tensor({9, 2, 3}, at::kByte)));

  scratch.write("cifar-100-binary/test.bin", record + "x");
  EXPECT_THAT(refusal([&] { dataset("type: CIFAR100, split: test"); }), mentions("whole number"));
}

TEST_F(Classification, ResNetsHaveTheirPublishedSizes) {
  for (const auto& [depth, expected] : std::map<int, std::int64_t>{{18, 11'689'512},
                                                                   {34, 21'797'672},
                                                                   {50, 25'557'032},
                                                                   {101, 44'549'160},
                                                                   {152, 60'192'808}}) {
    const auto net = model(fmt::format("backbone: {{type: ResNet, depth: {}}}", depth));
    std::int64_t count = 0;
    for (const at::Tensor& parameter : net->parameters()) count += parameter.numel();
    EXPECT_EQ(count, expected);
    EXPECT_TRUE(net->weights().contains("backbone.layer2.0.downsample.1.running_var"));
  }
}

TEST_F(Classification, AHeadThatCannotFitIsRefused) {
  EXPECT_THAT(
      refusal([&] { model("backbone: {type: ResNet, depth: 18}, head: {in_channels: 2048}"); }),
      mentions("model.head.in_channels must be 512"));
}

TEST_F(Classification, AccuracyCountsTheTopK) {
  Log silent;
  const auto metric = registry.build<Metric>(InlineConfig("{type: Accuracy, topk: [1, 2]}").options,
                                             {{{}, 3}, silent});
  metric->clear();
  const at::Tensor scores = at::tensor({0.5, 0.3, 0.2}).expand({4, 3});
  metric->process({{{classification::kLabel, at::tensor({0L, 1L, 1L, 2L})}}, {"a", "b", "c", "d"}},
                  {{classification::kScores, scores}});
  ProcessGroup group;
  EXPECT_EQ(format_scalars(metric->compute(group)),
            "accuracy/top1: 25.0000  accuracy/top2: 75.0000");
}

}  // namespace
}  // namespace keel
