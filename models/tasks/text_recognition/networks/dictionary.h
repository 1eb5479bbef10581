#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/config/options.h"
#include "runtime/core/json.h"

namespace keel::text_recognition {

/// Numbers the characters that a recogniser can read, and after them its special tokens. With
/// `padding_first`, CTC's blank comes before them all.
class Dictionary {
 public:
  explicit Dictionary(const Options& options);

  std::int64_t size() const { return std::ssize(tokens_); }
  const std::u32string& token(std::int64_t index) const { return tokens_[index]; }
  /// The index of a character, or of the "padding", "start", "end" or "unknown" token, if there is
  /// one.
  std::optional<std::int64_t> find(const std::string& name) const;
  /// CTC's blank, which is the padding token.
  std::int64_t blank() const { return blank_; }

  bool has(char32_t code) const { return indices_.contains(code); }
  /// Where the config defines this dictionary.
  const std::string& where() const { return where_; }

  /// Throws InputError for a character that it lacks, unless it is `with_unknown`.
  std::vector<std::int64_t> encode(const std::u32string& text) const;

  /// For `Model::inlined_settings`: the characters in place of their file.
  const Json& inlined_settings() const { return inlined_; }

 private:
  void read_lines_of(const std::filesystem::path& path);
  void add_character(char32_t code, const std::string& place);
  void read_characters(const Options& options);
  std::int64_t add_token(const std::string& token);

  std::string where_;
  Json inlined_ = Json::object();
  std::vector<std::u32string> tokens_;
  std::unordered_map<char32_t, std::int64_t> indices_;
  std::int64_t blank_ = 0;
  std::optional<std::int64_t> start_;
  std::optional<std::int64_t> end_;
  std::optional<std::int64_t> unknown_;
  bool drops_unknown_ = false;
};

}  // namespace keel::text_recognition
