#include "models/text/word_list.h"

#include <algorithm>

#include "models/data/cells.h"
#include "models/text/reading.h"
#include "runtime/core/text.h"

namespace keel::text {
namespace {

class WordListReader {
 public:
  WordListReader(fs::path path, fs::path folder, const Options& parser)
      : path_(std::move(path)),
        folder_(std::move(folder)),
        columns_(parser.get_or<std::vector<std::int64_t>>("keys_idx", {0, 1}, {0, 1000})) {
    if (columns_.size() < 2) {
      parser.fail("keys_idx", "must start with the columns of the file and the label");
    }
    const auto separator = parser.get_or<std::string>("separator", " ");
    if (separator.size() != 1) parser.fail("separator", "must be one character of ASCII");
    separator_ = separator[0];
    is_label_last_ = columns_[1] == std::ranges::max(columns_);
  }

  std::vector<ListedWord> read() && {
    for_each_untrimmed_line(path_, [this](std::string_view line, std::int64_t number) {
      blame(fmt::format("{}:{}", path_.string(), number), [&] { add(line, number); });
    });
    drop_headings();
    drop_empty_columns();
    refuse_further_columns();
    // If spaces or tabs part the columns, quotes belong to the label, unless every label is quoted.
    if (!is_blank() || std::ranges::all_of(words_, is_quoted, &ListedWord::label)) {
      for (ListedWord& word : words_) word.label = unquoted(word.label);
    }
    return std::move(words_);
  }

 private:
  bool is_blank() const { return separator_ == ' ' || separator_ == '\t'; }

  void add(std::string_view line, std::int64_t number) {
    if (is_empty_row(line)) return;
    line.remove_prefix(line.find_first_not_of(columns_[0] == 0 || separator_ == ' ' ? " \t" : " "));
    const std::vector<std::string_view> cells = split_cells(line, separator_);
    if (std::ssize(cells) <= std::max(columns_[0], columns_[1])) {
      throw InputError(
          "needs a file and a label with '{}' between them, not '{:.80}'\nCorrect the line, or "
          "parser_cfg.separator.",
          separator_, line);
    }
    std::string_view label = cells[columns_[1]];
    if (is_label_last_) label = line.substr(label.data() - line.data());
    label = trim(label);
    if (const char* flaw = flaw_of_label(label)) throw InputError("the label {}", flaw);
    words_.push_back({unquoted(trim(cells[columns_[0]])), std::string(label), number});
  }

  // Titles and headings come first, and name no file.
  void drop_headings() {
    const auto names_a_file = [this](const ListedWord& word) {
      std::error_code absent;
      return fs::path(word.file).has_extension() ||
             fs::is_regular_file(locate_listed(folder_, word.file), absent);
    };
    const auto first = std::ranges::find_if(words_, names_a_file);
    if (first != words_.end()) words_.erase(words_.begin(), first);
  }

  void drop_empty_columns() {
    const auto ends_in_one = [this](const ListedWord& word) {
      return word.label.ends_with(separator_);
    };
    while (words_.size() > 1 && std::ranges::all_of(words_, ends_in_one)) {
      for (ListedWord& word : words_) word.label.pop_back();
    }
  }

  void refuse_further_columns() const {
    // Where spaces part the columns, labels of several words are common.
    if (words_.size() < 2 || !is_label_last_ || separator_ == ' ') return;
    const auto width = [this](const ListedWord& word) {
      return split_cells(word.label, separator_).size();
    };
    const std::size_t usual = width(words_.front());
    if (usual == 1 || std::ranges::count(words_, usual, width) < std::ssize(words_)) return;
    throw InputError(
        "{}:{}: every line has more columns after its label, which may be part of the label or "
        "not\nIf they are, put the labels in double quotes. If not, add their numbers to the end "
        "of parser_cfg.keys_idx, as in [0, 1, 2].",
        path_.string(), words_.front().line);
  }

  fs::path path_;
  fs::path folder_;
  std::vector<std::int64_t> columns_;
  char separator_;
  bool is_label_last_;
  std::vector<ListedWord> words_;
};

}  // namespace

std::vector<ListedWord> read_word_list(const fs::path& path, const fs::path& folder,
                                       const Options& parser) {
  return WordListReader(path, folder, parser).read();
}

}  // namespace keel::text
