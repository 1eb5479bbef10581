#include "runtime/core/random.h"
#include "runtime/weights/weights_file.h"
#include "tests/support/trainer_test.h"

namespace keel {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::Key;

// PyTorch wrote these: see generate.py beside them.
std::string fixture(const std::string& name) {
  return contents_of(source_path("tests/fixtures/pth") / (name + ".pth"));
}

Weights read_fixture(const std::string& name) { return parse_weights(fixture(name), name); }

std::string refusal_of_file(const std::string& bytes) {
  return refusal([&] { parse_weights(bytes, "w.pth"); });
}

std::string replaced(std::string bytes, std::string_view from, std::string_view to) {
  return bytes.replace(bytes.find(from), from.size(), to);
}

TensorMap fixture_tensors() {
  const at::Tensor grid = at::arange(24.0).view({2, 3, 4});
  TensorMap tensors{{"grid", grid},
                    {"transposed", grid.transpose(0, 2)},
                    {"sliced", grid[1].slice(0, 1).slice(1, 0, 4, 2)},
                    {"expanded", grid[0][0].expand({5, 4})},
                    {"parameter", at::ones({2})},
                    {"scalar", at::scalar_tensor(7, at::kLong)},
                    {"empty", at::zeros({0, 3})}};
  const Named<at::ScalarType> types{
      {"float64", at::kDouble}, {"float16", at::kHalf}, {"bfloat16", at::kBFloat16},
      {"int64", at::kLong},     {"int32", at::kInt},    {"int16", at::kShort},
      {"int8", at::kChar},      {"uint8", at::kByte},   {"bool", at::kBool}};
  for (const auto& [name, type] : types) tensors[name] = at::arange(3).to(type);
  return tensors;
}

void expect_assorted(const TensorMap& tensors) {
  ASSERT_EQ(tensors.size(), fixture_tensors().size());
  for (const auto& [name, expected] : fixture_tensors()) {
    EXPECT_EQ(tensors.at(name).scalar_type(), expected.scalar_type()) << name;
    EXPECT_TRUE(tensors.at(name).equal(expected)) << name;
  }
}

TEST(Pth, ReadsEveryTypeAndViewFromEveryContainer) {
  for (const char* name : {"zip", "zip64", "legacy"}) {
    SCOPED_TRACE(name);
    const TensorMap tensors = read_fixture(name).tensors;
    expect_assorted(tensors);
    EXPECT_TRUE(tensors.at("sliced").is_alias_of(tensors.at("grid")));
  }
}

TEST(Pth, ReadsTheFormatsOfTheFirstReleases) {
  const TensorMap tensors = read_fixture("tar").tensors;
  EXPECT_TRUE(tensors.at("parameter").equal(at::arange(6.0).view({2, 3})));
  EXPECT_TRUE(tensors.at("view").equal(at::arange(3.0, 6.0, 2.0)));
  EXPECT_TRUE(read_fixture("early").tensors.at("parameter").equal(at::arange(1.0, 3.0)));
}

TEST(Pth, TakesTheModelAndClassesFromAnMMEngineCheckpoint) {
  for (const char* name : {"mmengine_2", "mmengine_5"}) {
    const Weights weights = read_fixture(name);
    ASSERT_THAT(weights.tensors, ElementsAre(Key("module.weight")));
    EXPECT_TRUE(weights.tensors.at("module.weight").equal(at::ones({2})));
    EXPECT_THAT(weights.class_names, ElementsAre("cat", "chèvre"));
  }
}

TEST(Pth, LooksInsideKnownKeysAndMakesPrefixesOfOthers) {
  EXPECT_THAT(read_fixture("wrapped").tensors, ElementsAre(Key("weight")));
  EXPECT_THAT(read_fixture("wrapped").class_names, ElementsAre("cat"));
  EXPECT_THAT(read_fixture("two_models").tensors,
              ElementsAre(Key("student.weight"), Key("teacher.weight")));
}

TEST(Pth, SaysWhatAFileIsInstead) {
  EXPECT_THAT(refusal_of_file(fixture("script")), mentions("w.pth: ", "TorchScript"));
  EXPECT_THAT(refusal_of_file(fixture("module")), mentions("whole pickled model", "linear.Linear"));
  EXPECT_THAT(refusal_of_file(fixture("sparse")), mentions("'weight'", "sparse"));
  EXPECT_THAT(refusal_of_file("\r\n<!DOCTYPE html><title>404</title>"), mentions("web page"));
  EXPECT_THAT(refusal_of_file("version https://git-lfs.github.com/spec/v1\n"),
              mentions("git lfs pull"));
  // The same letters keep the checksum of the member's header.
  EXPECT_THAT(refusal_of_file(replaced(fixture("tar"), "pickle", "elkcip")), mentions("unpack it"));
  EXPECT_THAT(refusal_of_file("\x80\x02}."), mentions("plain pickle"));
  EXPECT_THAT(refusal_of_file(""), mentions("empty"));
}

TEST(Pth, NoticesADamagedValueInAnArchive) {
  const std::string five_and_six = "\0\0\xa0\x40\0\0\xc0\x40"s;
  EXPECT_THAT(refusal_of_file(replaced(fixture("zip"), five_and_six, std::string(8, '\0'))),
              mentions("damaged", "checksum"));
}

TEST(Pth, RefusesAViewThatLeavesItsStorage) {
  // "sliced" is 2 x 2 at offset 16 of 24 values, with strides 4 and 2.
  const auto at_offset = [](char offset) {
    return replaced(fixture("legacy"), "QK\x10K\x02K\x02", "QK"s + offset + "K\x02K\x02");
  };
  EXPECT_EQ(parse_weights(at_offset(17), "w").tensors.at("sliced").max().item<float>(), 23);
  EXPECT_THAT(refusal_of_file(at_offset(18)), mentions("'sliced' lies outside its storage"));
}

TEST(Pth, ReadsBackWhatItWrote) {
  const Weights weights = parse_weights(pth_bytes({fixture_tensors(), {"a", "é"}}), "w");
  expect_assorted(weights.tensors);
  EXPECT_TRUE(weights.tensors.at("transposed").is_contiguous());
  EXPECT_THAT(weights.class_names, ElementsAre("a", "é"));
}

TEST(PthProperty, EveryTruncationIsCalledOne) {
  for (const char* name : {"zip", "legacy"}) {
    const std::string bytes = fixture(name);
    for (std::size_t size = 2; size < bytes.size(); ++size) {
      ASSERT_THAT(refusal_of_file(bytes.substr(0, size)), mentions("w.pth: ", "cut short")) << size;
    }
  }
}

TEST(PthProperty, DamageGivesARefusalOrTensorsThatCanBeRead) {
  Random random(RandomKey(5));
  for (const char* name : {"zip", "zip64", "legacy", "tar", "mmengine_5"}) {
    const std::string bytes = fixture(name);
    for (int trial = 0; trial < 1000; ++trial) {
      std::string damaged = bytes;
      damaged[random.below(std::ssize(bytes))] = static_cast<char>(random.bits());
      try {
        for (const auto& [key, tensor] : parse_weights(damaged, "w").tensors) tensor.clone();
      } catch (const InputError& error) {
        ASSERT_THAT(error.what(), mentions("w: "));
      }
    }
  }
}

}  // namespace
}  // namespace keel
