#include "models/tasks/sign/metrics/word_errors.h"

#include <algorithm>
#include <regex>
#include <utility>

#include "models/tasks/sign/data/corpus.h"
#include "runtime/core/text.h"

namespace keel::sign {
namespace {

struct Rewrite {
  Rewrite(const char* from, const char* to, int passes = 1)
      : pattern(from), replacement(to), times(passes) {}

  std::regex pattern;
  const char* replacement;
  int times;
};
using Rewrites = std::vector<Rewrite>;

std::string rewritten(std::string text, const Rewrites& rules) {
  for (const Rewrite& rule : rules) {
    for (int i = 0; i < rule.times; ++i) {
      text = std::regex_replace(text, rule.pattern, rule.replacement);
    }
  }
  return text;
}

// "A B C" is one name, "A+B+C". The protocol's order of passes decides the odd cases, so it is
// kept.
std::string join_letters(const std::string& text) {
  static const Rewrites rules{{"^([A-Z]) ([A-Z][ +])", "$1+$2"},
                              {"[ +]([A-Z]) ([A-Z]) ", " $1+$2 "},
                              {"([ +][A-Z]) ([A-Z][ +])", "$1+$2", 3},
                              {"([ +](?:SCH|NN)) ([A-Z][ +])", "$1+$2"},
                              {"([ +][A-Z]) (NN[ +]|[A-Z]$)", "$1+$2"}};
  return rewritten(text, rules);
}

std::string clean_2014(const std::string& text) {
  static const Rewrites before{{"(?:loc|cl|qu|poss|lh)-|__(?:EMOTION|PU|LEFTHAND)__", ""},
                               {"S0NNE", "SONNE"},
                               {"HABEN2", "HABEN"},
                               {"WIE AUSSEHEN", "WIE-AUSSEHEN"},
                               {"ZEIGEN( |$)", "ZEIGEN-BILDSCHIRM$1"}};
  static const Rewrites after{{"([A-Z]{2})RAUM|-PLUSPLUS", "$1"}};
  return rewritten(join_letters(rewritten(text, before)), after);
}

std::string clean_2014t(const std::string& text) {
  static const Rewrites before{{R"(\b__[^_ ]*__\b|\b(?:loc|cl)-|-PLUSPLUS\b)", ""},
                               {R"(\b([A-Z]+)RAUM\b)", "$1"},
                               {"WIE AUSSEHEN", "WIE-AUSSEHEN"}};
  return join_letters(rewritten(text, before));
}

std::int64_t cost_of(const WordErrors& errors) {
  return 3 * (errors.deleted + errors.inserted) + 4 * errors.replaced;
}

}  // namespace

std::vector<std::string> clean_glosses(const std::string& sentence, Cleanup cleanup) {
  if (cleanup == Cleanup::none) return words_of(sentence);
  // A word is merged with the end of a joined one too, as in "A+B B".
  static const Rewrites repeats{{" +", " "}, {R"((^|[ +])([A-Z]+) \2(?![\w-]))", "$1$2", 4}};
  const std::string text(trim(sentence));
  std::vector<std::string> words = words_of(
      rewritten(cleanup == Cleanup::phoenix_2014 ? clean_2014(text) : clean_2014t(text), repeats));
  words.erase(std::ranges::unique(words).begin(), words.end());
  return words;
}

WordErrors count_word_errors(const std::vector<std::string>& truth,
                             const std::vector<std::string>& found) {
  std::vector<WordErrors> row(found.size() + 1);
  for (std::int64_t j = 0; WordErrors& cell : row) cell.inserted = j++;
  for (const std::string& word : truth) {
    WordErrors diagonal = row[0];
    ++row[0].deleted;
    for (std::size_t j = 1; j < row.size(); ++j) {
      WordErrors inserting = row[j - 1];
      WordErrors deleting = row[j];
      ++inserting.inserted;
      ++deleting.deleted;
      if (word != found[j - 1]) ++diagonal.replaced;
      // A tie goes to the diagonal, then to the insertion.
      diagonal =
          std::exchange(row[j], std::ranges::min({diagonal, inserting, deleting}, {}, cost_of));
    }
  }
  return row.back();
}

}  // namespace keel::sign
