#include <algorithm>
#include <array>
#include <cmath>
#include <memory>

#include <unicode/regex.h>

#include <ATen/ATen.h>

#include "models/tasks/text_recognition/metrics/comparing.h"
#include "models/tasks/text_recognition/parts.h"
#include "models/text/text_metric.h"
#include "runtime/core/text.h"
#include "runtime/core/unicode.h"

namespace keel::text_recognition {
namespace {

// A text as it is, in lower case, and in lower case without its symbols.
enum Form : std::uint8_t { kExact, kLowered, kBare };
using Forms = std::array<std::u32string, 3>;

// The ratio, rounded to four decimals as upstream reports it.
double share(double part, double whole) {
  return parse_number<double>(fmt::format("{:.4f}", part / (whole + 1e-8))).value_or(0);
}

class ReadingMetric : public text::TextMetric {
 protected:
  ReadingMetric(const Options& options, const Context& context)
      : TextMetric(options, context, "recog") {
    const auto pattern =
        options.get_or<std::string>("valid_symbol", "[^A-Z^a-z^0-9^\u4e00-\u9fa5]");
    if (decode_utf8(pattern).size() > 1000)
      options.fail("valid_symbol", "is longer than 1000 characters");
    UErrorCode status = U_ZERO_ERROR;
    symbol_.reset(icu::RegexPattern::compile(icu::UnicodeString::fromUTF8(pattern), 0, status));
    if (U_FAILURE(status)) {
      options.fail("valid_symbol",
                   fmt::format("is no regular expression: {}", u_errorName(status)));
    }
  }

  virtual void compare(const Forms& truth, const Forms& found, std::span<double> sums) const = 0;

 private:
  std::vector<text::Region> found_in(const Fields& predictions, std::int64_t image) const final {
    return {{.text = found_text(row_of(predictions, image))}};
  }

  Forms forms_of(const text::TextImage& image) const {
    const std::string label = composed(text::label_of(image));
    const std::u32string lowered = decode_utf8(to_lower(label));
    Forms forms{decode_utf8(label), lowered, lowered};
    std::erase_if(forms[kBare], [&](char32_t code) {
      const icu::UnicodeString character(static_cast<UChar32>(code));
      UErrorCode status = U_ZERO_ERROR;
      const std::unique_ptr<icu::RegexMatcher> matcher(symbol_->matcher(character, status));
      return matcher && matcher->matches(status);
    });
    return forms;
  }

  void add(const text::TextImage& truth, const text::TextImage& found,
           std::span<double> sums) const final {
    compare(forms_of(truth), forms_of(found), sums);
  }

  std::unique_ptr<icu::RegexPattern> symbol_;
};

// Its sums are the words that are right in each form, and then all words.
class WordMetric final : public ReadingMetric {
 public:
  WordMetric(const Options& options, const Context& context) : ReadingMetric(options, context) {
    const std::vector<std::string> known{"exact", "ignore_case", "ignore_case_symbol"};
    const auto modes = options.one_or_many<std::string>("mode", {known[kBare]});
    for (const std::string& mode : modes) {
      if (std::ranges::count(known, mode) > 0) continue;
      options.fail("mode", fmt::format("cannot be '{}'\n{}", mode, suggest(mode, known)));
    }
    for (const Form form : {kExact, kLowered, kBare}) {
      if (std::ranges::count(modes, known[form]) == 0) continue;
      reported_[form == kExact ? "word_acc" : "word_acc_" + known[form]] = form;
    }
  }

 private:
  std::size_t sum_count() const override { return 4; }

  void compare(const Forms& truth, const Forms& found, std::span<double> sums) const override {
    for (const auto& [name, form] : reported_) sums[form] += truth[form] == found[form] ? 1 : 0;
    ++sums.back();
  }

  Scalars conclude(std::span<const double> sums) const override {
    Scalars values;
    for (const auto& [name, form] : reported_) values[name] = share(sums[form], sums.back());
    return values;
  }

  Named<Form> reported_;
};

// Its sums are the characters that are right, annotated and predicted.
class CharMetric final : public ReadingMetric {
 public:
  CharMetric(const Options& options, const Context& context) : ReadingMetric(options, context) {}

 private:
  std::size_t sum_count() const override { return 3; }

  void compare(const Forms& truth, const Forms& found, std::span<double> sums) const override {
    sums[0] += static_cast<double>(matching_characters(found[kBare], truth[kBare]));
    sums[1] += static_cast<double>(truth[kBare].size());
    sums[2] += static_cast<double>(found[kBare].size());
  }

  Scalars conclude(std::span<const double> sums) const override {
    return {{"char_recall", share(sums[0], sums[1])}, {"char_precision", share(sums[0], sums[2])}};
  }
};

// 1 minus the mean edit distance, where each distance is divided by the longer text's length.
class EditMetric final : public ReadingMetric {
 public:
  EditMetric(const Options& options, const Context& context) : ReadingMetric(options, context) {}

 private:
  std::size_t sum_count() const override { return 2; }

  void compare(const Forms& truth, const Forms& found, std::span<double> sums) const override {
    const std::size_t longer = std::max({truth[kBare].size(), found[kBare].size(), std::size_t{1}});
    sums[0] +=
        static_cast<double>(levenshtein(found[kBare], truth[kBare])) / static_cast<double>(longer);
    ++sums[1];
  }

  Scalars conclude(std::span<const double> sums) const override {
    return {{"1-N.E.D", share(sums[1] - sums[0], sums[1])}};
  }
};

}  // namespace

void register_metrics(Registry& registry) {
  registry.add<Metric, WordMetric>("mmocr.WordMetric");
  registry.add<Metric, CharMetric>("mmocr.CharMetric");
  registry.add<Metric, EditMetric>("mmocr.OneMinusNEDMetric");
}

}  // namespace keel::text_recognition
