// Classes go by their names, between lists and in weights.

#include "runtime/core/classes.h"

#include <ATen/ATen.h>

#include "runtime/core/random.h"
#include "runtime/weights/stored_classes.h"
#include "runtime/weights/weights_file.h"
#include "tests/support/expect.h"

namespace keel {
namespace {

using testing::ElementsAre;
using ClassList = std::vector<std::string>;

TEST(ClassNames, MatchExactlyBeforeLoosely) {
  EXPECT_THAT(find_classes({"a", "A", "b"}, {"A", "a"}), ElementsAre(1, 0, kAbsentClass));
  EXPECT_THAT(
      find_classes({"Traffic_Light", "bed ", "cafe\u0301"}, {"café", "bed", "traffic light"}),
      ElementsAre(2, 1, 0));
  EXPECT_THAT(find_classes({"-"}, {"_", " "}), ElementsAre(kAbsentClass));
  EXPECT_THAT(renumber_classes({"0", "1"}, {"cat", "dog"}, "here"), ElementsAre(0, 1));
  EXPECT_THAT(refusal([] { renumber_classes({"cat", "fox"}, {"cat", "dog"}, "here"); }),
              mentions("here", "lacks fox"));
}

TEST(ClassRowsProperty, EachRowGoesToItsClass) {
  Random random(RandomKey(3));
  for (int trial = 0; trial < 200; ++trial) {
    const std::int64_t stored_count = 1 + random.below(5);
    std::vector<std::int64_t> places = random.permutation(stored_count + 2);
    places.resize(1 + random.below(stored_count + 2));
    for (std::int64_t& place : places) place = place < stored_count ? place : kAbsentClass;
    const std::int64_t anchors = 1 + random.below(3);
    const ClassRows rows{{anchors, ClassRows::kClasses, 4}, random.below(2)};
    const at::Tensor stored =
        at::arange(anchors * (stored_count + rows.background) * 4, at::kFloat);
    const at::Tensor own = at::full({anchors * (std::ssize(places) + rows.background) * 4}, -1.F);

    const at::Tensor merged = rows.merge(own, stored, places, stored_count).view({anchors, -1, 4});
    if (rows.background > 0) places.push_back(stored_count);
    for (std::int64_t label = 0; const std::int64_t place : places) {
      const at::Tensor expected =
          place < 0 ? at::full({anchors, 4}, -1.F) : stored.view({anchors, -1, 4}).select(1, place);
      ASSERT_TRUE(merged.select(1, label++).equal(expected)) << trial;
    }
  }
}

class NamedWeights : public testing::Test {
 protected:
  // The head's bias after loading 10, 20, 30 and so on for the `stored` classes.
  std::vector<float> load(const ClassList& stored, const ClassList& own, Match match) {
    const TensorMap target{{"body", at::zeros({99})}, {"bias", at::zeros({std::ssize(own)})}};
    const Weights file{
        {{"body", at::ones({99})}, {"bias", at::arange(1.F, std::ssize(stored) + 1) * 10}},
        stored,
        true};
    load_weights(target, file, source,
                 {match, log, {{{own, std::ssize(own)}, {{target.at("bias"), {}}}}}});
    const auto* bias = target.at("bias").const_data_ptr<float>();
    return {bias, bias + own.size()};
  }

  ClassList settle(const ClassList& stored, const Classes& data, Match match = Match::all) const {
    return settle_stored_classes({{}, stored}, data, source, match);
  }

  WeightSource source{"a.pth", "", "load_from"};
  Log log;
};

TEST_F(NamedWeights, FineTuningKeepsWhatEachClassHasLearnt) {
  EXPECT_THAT(load({"cat", "dog"}, {"ant", "dog", "cat"}, Match::most), ElementsAre(0, 20, 10));
  EXPECT_THAT(load({"cat", "dog"}, {"ant", "cat"}, Match::most), ElementsAre(0, 10));
  EXPECT_THAT(load({"cat", "dog", "fox"}, {"fox"}, Match::most), ElementsAre(30));
}

TEST_F(NamedWeights, TestingNeedsTheSameClassesInAnyOrder) {
  EXPECT_THAT(load({"cat", "dog"}, {"dog", "cat"}, Match::all), ElementsAre(20, 10));
  EXPECT_THAT(load({"tench", "goldfish"}, {"n01440764", "n01443537"}, Match::all),
              ElementsAre(10, 20));
  for (const ClassList& own : {ClassList{"ant", "bee"}, ClassList{"cat", "fox"}}) {
    EXPECT_THAT(refusal([&] { load({"cat", "dog"}, own, Match::all); }),
                mentions("other classes", "--classes"));
  }
}

TEST_F(NamedWeights, AToolboxsListIsNotTakenForItsNumbering) {
  const ClassList sorted{"blue", "green", "red"};
  const ClassList listed{"red", "blue", "green"};
  EXPECT_EQ(settle(sorted, {listed, 3, sorted}), sorted);
  EXPECT_THAT(refusal([&] { settle(listed, {listed, 3, sorted}); }),
              mentions("order", "--classes blue green red", "--classes red blue green"));
  EXPECT_THAT(refusal([&] { settle({}, {listed, 3, sorted}); }), mentions("The config lists"));
  // MMDetection's weights, with the config that trained them.
  EXPECT_EQ(settle(listed, {sorted, 3, sorted, listed}), sorted);
  // A start from a larger dataset's weights.
  EXPECT_EQ(settle(listed, {{"blue", "red"}, 2, {"blue", "red"}}, Match::most), listed);
}

TEST_F(NamedWeights, KeelsOwnFilesSayThatTheirOrderIsTrue) {
  for (const bool is_true : {true, false}) {
    const Weights weights{{{"w", at::ones({2})}}, {"b", "a"}, is_true};
    EXPECT_EQ(parse_weights(pth_bytes(weights), "w").has_true_order, is_true);
    EXPECT_EQ(parse_weights(safetensors_bytes(weights), "w").class_names,
              is_true ? weights.class_names : ClassList{});
  }
}

}  // namespace
}  // namespace keel
