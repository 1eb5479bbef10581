#include "models/tasks/text_recognition/metrics/comparing.h"
#include "models/tasks/text_recognition/networks/ctc_rules.h"
#include "models/tasks/text_recognition/networks/recognizer.h"
#include "models/text/record.h"
#include "runtime/core/unicode.h"
#include "runtime/data/transform.h"
#include "runtime/engine/metric.h"
#include "tests/models/component_test.h"

namespace keel::text_recognition {
namespace {

using testing::ElementsAre;

TEST(UnicodeProperty, EveryCodePointSurvivesUtf8) {
  std::u32string all;
  for (char32_t code = 0; code <= 0x10ffff; ++code) {
    if (code < 0xd800 || code >= 0xe000) all += code;
  }
  EXPECT_TRUE(decode_utf8(encode_utf8(all)) == all);
  EXPECT_EQ(to_lower("ÀΣЖ東A😀"), "àσж東a😀");
  for (const char* bad : {"\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80", "a\xe6\x9d", "\x80"}) {
    EXPECT_FALSE(is_utf8(bad));
  }
}

class Recognition : public TextTest {
 protected:
  Dictionary dictionary(const std::string& lines, const std::string& options = "") {
    const InlineConfig config(fmt::format("{{dict_file: '{}', with_padding: true, {}}}",
                                          scratch.write("dict.txt", lines).string(), options));
    return Dictionary(config.options);
  }
};

TEST_F(Recognition, ADictionaryMayListAccentsApart) {
  const Dictionary apart = dictionary("e\n\u0301\n\u00e8");
  const CtcModuleLoss loss(InlineConfig("{}").options, apart);
  EXPECT_THAT(loss.encode("\u00e9\u00e8"), ElementsAre(0, 1, 2));
}

TEST_F(Recognition, ADictionaryNumbersCharactersAndThenTokens) {
  const std::string lines =
      "\xef\xbb\xbf"
      "a \r\n \r\n\r\n東\r\n";
  const Dictionary full = dictionary(lines, "with_start: true, with_end: true, with_unknown: true");
  EXPECT_THAT(full.encode(U"東 a?"), ElementsAre(2, 1, 0, 6));
  EXPECT_EQ(full.blank(), 5);
  EXPECT_THAT(dictionary(lines, "with_unknown: true, unknown_token: null").encode(U"?a"),
              ElementsAre(0));
  EXPECT_THAT(refusal([&] { dictionary(lines).encode(U"é"); }), mentions("'é' (U+00E9)"));
  EXPECT_THAT(refusal([&] { dictionary("a\nbc"); }), mentions("dict.txt:2", "2 characters"));
  EXPECT_THAT(refusal([&] { dictionary("a\nb\na"); }), mentions("dict.txt:3", "twice"));
}

TEST_F(Recognition, ReadingJoinsRepeatsAndStopsAtThePadding) {
  const Dictionary letters = dictionary("a\n東\n-", "with_unknown: true, unknown_token: '##'");
  const InlineConfig config("ignore_chars: [padding, '-']");
  const at::Tensor paths =
      at::tensor({0L, 0L, 3L, 0L, 2L, 4L, 1L, 1L, 0L, 0L, 0L, 0L}).view({2, 6});
  const at::Tensor codes =
      Spelling(config.options, letters)
          .decode(CtcReader(config.options, letters)(at::one_hot(paths), at::tensor({6L, 2L})));
  EXPECT_TRUE(codes.equal(at::tensor({97L, 97L, 35L, 35L, 0x6771L, -1L, -1L, -1L}).view({2, 4})));
}

TEST_F(Recognition, PaddingIsNotCountedAmongTheFrames) {
  Sample sample{"word", {{kImage, at::zeros({20, 33, 1}, at::kByte)}}};
  Random random{RandomKey()};
  build<Transform>("{type: RescaleToHeight, height: 32, width_divisor: 16}", {registry})
      ->apply(sample, random);
  EXPECT_THAT(image_of(sample).sizes(), ElementsAre(32, 48, 1));
  build<Transform>("{type: PadToWidth, width: 96}", {registry})->apply(sample, random);
  EXPECT_THAT(image_of(sample).sizes(), ElementsAre(32, 96, 1));
  EXPECT_EQ(share_of(sample, 96), 0.5);
  EXPECT_EQ(within_shares(at::tensor({0.5}), 25).sum().item<std::int64_t>(), 13);
}

TEST_F(Recognition, AConditionIsEvaluatedAsData) {
  const auto conditional = [&](const std::string& condition) {
    return build<Transform>(
        fmt::format(
            R"({{type: ConditionApply, condition: "{}", true_transforms: {{type: ReversePixels}}}})",
            condition),
        {registry});
  };
  const auto reverse_large = conditional("min(results['img_shape']) > 10");
  Random random{RandomKey()};
  for (const std::int64_t height : {10, 11}) {
    Sample sample{"word", {{kImage, at::zeros({height, 33, 1}, at::kByte)}}};
    reverse_large->apply(sample, random);
    EXPECT_EQ(image_of(sample).max().item<int>(), height > 10 ? 255 : 0);
  }
  for (const char* code : {"__import__('os').getpid()", "results['img']", "1 +"})
    EXPECT_THAT(refusal([&] { conditional(code); }), mentions("condition", "cannot be evaluated"));
}

TEST(Comparing, CountsEditsAndMatchingRuns) {
  EXPECT_EQ(levenshtein(U"kitten", U"sitting"), 3);
  EXPECT_EQ(levenshtein(U"", U"ab"), 2);
  EXPECT_EQ(matching_characters(U"abxcd", U"abcd"), 4);
  EXPECT_EQ(matching_characters(U"tide", U"diet"), 1);  // The first longest run hides the others.
  EXPECT_EQ(matching_characters(U"diet", U"tide"), 2);
}

TEST_F(Recognition, MetricsSetAsideCaseAndSymbolsInTurn) {
  scratch.write("list", "1 Été\n2 Été\n3 A-東\n4 abcd");
  const auto data =
      dataset("type: RecogTextDataset, ann_file: list, parser_cfg: {type: LineStrParser}");
  const Classes classes;
  const Scalars scores =
      build<Metric>(
          "{type: MultiDatasetsEvaluator, dataset_prefixes: x, metrics: [{type: CharMetric}, "
          "{type: WordMetric, mode: [exact, ignore_case, ignore_case_symbol]}, {type: "
          "OneMinusNEDMetric}]}",
          {classes, log, data.get(), &registry})
          ->score_file(scratch.write("found.json", R"([{"img_path": "1", "text": "Été"},
              {"img_path": "2", "text": "éTÉ"}, {"img_path": "3", "text": "a東"}, {"img_path": "4", "text": "ab"}])"));
  EXPECT_EQ(scores.at("x/recog/word_acc"), 0.25);
  EXPECT_EQ(scores.at("x/recog/word_acc_ignore_case"), 0.5);
  EXPECT_EQ(scores.at("x/recog/word_acc_ignore_case_symbol"), 0.75);
  EXPECT_EQ(scores.at("x/recog/char_recall"), 0.75);
  EXPECT_EQ(scores.at("x/recog/char_precision"), 1);
  EXPECT_EQ(scores.at("x/recog/1-N.E.D"), 0.875);
}

}  // namespace
}  // namespace keel::text_recognition
