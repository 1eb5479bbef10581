#include "models/tasks/text_recognition/networks/dictionary.h"

#include "runtime/core/files.h"
#include "runtime/core/text.h"
#include "runtime/core/unicode.h"

namespace keel::text_recognition {
namespace {

std::string describe_character(char32_t code) {
  return fmt::format("'{}' (U+{:04X})", encode_utf8({&code, 1}), static_cast<unsigned>(code));
}

}  // namespace

Dictionary::Dictionary(const Options& options) : where_(options.where()) {
  options.one_of("type", {"Dictionary"});
  const bool is_blank_first = options.get_or("padding_first", false);
  if (is_blank_first) {
    // Weights that have the blank elsewhere are matched to this order by these two names.
    options.supports_only("padding_token", "<PAD>");
    options.supports_only("unknown_token", "<UKN>");
    blank_ = add_token("<PAD>");
  }
  read_characters(options);
  const auto token = [&](std::string_view key, const std::string& fallback) {
    return options.get_or(key, fallback);
  };
  const bool with_start = options.get_or("with_start", false);
  const bool with_end = options.get_or("with_end", false);
  const std::string start = token("start_token", "<BOS>");
  const std::string end = token("end_token", "<EOS>");
  const std::string both = token("start_end_token", "<BOS/EOS>");
  const bool same = options.get_or("same_start_end", false) && with_start && with_end;
  if (with_start) start_ = add_token(same ? both : start);
  if (with_end) end_ = same ? *start_ : add_token(end);

  if (!options.get_or("with_padding", false)) {
    options.fail("with_padding", "must be true, since that token pads labels, and is CTC's blank");
  }
  if (!is_blank_first) blank_ = add_token(token("padding_token", "<PAD>"));

  const std::string unknown = token("unknown_token", "<UKN>");
  if (!options.get_or("with_unknown", false)) return;
  drops_unknown_ = options.is_set_to_null("unknown_token");
  if (!drops_unknown_) unknown_ = add_token(unknown);
}

void Dictionary::read_characters(const Options& options) {
  const auto listed = options.find<std::string>("characters");
  if (listed.has_value() == options.has("dict_file")) {
    options.fail({}, "needs either dict_file or characters");
  }
  const std::int64_t first = size();
  if (listed) {
    if (!is_utf8(*listed)) options.fail("characters", "is not UTF-8");
    for (const char32_t code : decode_utf8(*listed)) {
      add_character(code, options.where("characters"));
    }
  } else {
    read_lines_of(expand_home(options.get<std::string>("dict_file")));
    std::string all;
    for (std::int64_t i = first; i < size(); ++i) all += encode_utf8(tokens_[i]);
    inlined_ = {{options.path("dict_file"), nullptr}, {options.path("characters"), all}};
  }
  if (size() == first) options.fail(listed ? "characters" : "dict_file", "has no characters");
}

void Dictionary::read_lines_of(const std::filesystem::path& path) {
  const std::string text = read_text_file(path, 16 * kMebibyte);
  for (std::int64_t number = 1; const std::string_view line : split(text, '\n')) {
    const std::string place = fmt::format("{}:{}", path.string(), number++);
    if (!is_utf8(line)) throw InputError("{}: not UTF-8\nSave the file as UTF-8.", place);
    // A line of just one space means the space character. Spaces around a character are trimmed.
    const std::u32string codes = decode_utf8(line.size() == 1 ? line : trim(line));
    if (codes.size() > 1) {
      throw InputError("{}: has {} characters, and a line may have one", place, codes.size());
    }
    if (!codes.empty()) add_character(codes[0], place);
  }
}

void Dictionary::add_character(char32_t code, const std::string& place) {
  if (!indices_.emplace(code, size()).second) {
    throw InputError("{}: {} is in the dictionary twice", place, describe_character(code));
  }
  tokens_.emplace_back(1, code);
}

std::int64_t Dictionary::add_token(const std::string& token) {
  tokens_.push_back(decode_utf8(token));
  return size() - 1;
}

std::optional<std::int64_t> Dictionary::find(const std::string& name) const {
  if (name == "padding") return blank_;
  if (name == "start") return start_;
  if (name == "end") return end_;
  if (name == "unknown") return unknown_;
  const std::u32string codes = decode_utf8(name);
  const auto found = codes.size() == 1 ? indices_.find(codes[0]) : indices_.end();
  return found == indices_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<std::int64_t> Dictionary::encode(const std::u32string& text) const {
  std::vector<std::int64_t> label;
  for (const char32_t code : text) {
    if (const auto found = indices_.find(code); found != indices_.end()) {
      label.push_back(found->second);
    } else if (unknown_) {
      label.push_back(*unknown_);
    } else if (!drops_unknown_) {
      throw InputError(
          "its label has {}, which the dictionary lacks\nAdd it, or set `with_unknown: true` ({}). "
          "If only its case differs, set letter_case in module_loss.",
          describe_character(code), where_);
    }
  }
  return label;
}

}  // namespace keel::text_recognition
