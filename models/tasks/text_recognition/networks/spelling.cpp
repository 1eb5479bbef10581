#include "models/tasks/text_recognition/networks/spelling.h"

#include <algorithm>

#include <ATen/ATen.h>

#include "models/ops/loss/ctc.h"
#include "runtime/core/unicode.h"

namespace keel::text_recognition {

Spelling::Spelling(const Options& loss, const Dictionary& dictionary)
    : dictionary_(dictionary),
      letter_case_(loss.one_of("letter_case", {"unchanged", "lower", "upper"})) {}

std::vector<std::int64_t> Spelling::encode(const std::string& text) const {
  return dictionary_.encode(characters_of(text));
}

std::u32string Spelling::characters_of(const std::string& text) const {
  std::string cased(text);
  if (letter_case_ != "unchanged")
    cased = letter_case_ == "lower" ? to_lower(text) : to_upper(text);
  const auto is_known = [this](char32_t code) { return dictionary_.has(code); };
  std::u32string characters;
  for (const char32_t code : decode_utf8(cased)) {
    // A dictionary may list letters and accents apart.
    const std::u32string parts =
        is_known(code) ? U"" : decode_utf8(decomposed(encode_utf8({&code, 1})));
    if (!parts.empty() && std::ranges::all_of(parts, is_known)) {
      characters += parts;
    } else {
      characters += code;
    }
  }
  return characters;
}

Transcriber::Transcriber(const Options& postprocessor, const Dictionary& dictionary)
    : dictionary_(dictionary), silent_(dictionary.size()) {
  for (const std::string& name : postprocessor.one_or_many<std::string>("ignore_chars")) {
    if (const auto index = dictionary.find(name)) silent_[*index] = true;
  }
}

at::Tensor Transcriber::operator()(const std::vector<std::vector<std::int64_t>>& texts) const {
  std::vector<at::Tensor> rows;
  for (const std::vector<std::int64_t>& symbols : texts) {
    std::vector<std::int64_t> codes;
    for (const std::int64_t symbol : symbols) {
      const std::u32string& token = dictionary_.token(symbol);
      if (!silent_[symbol]) codes.insert(codes.end(), token.begin(), token.end());
    }
    rows.push_back(at::tensor(codes));
  }
  return pad_labels(rows);
}

}  // namespace keel::text_recognition
