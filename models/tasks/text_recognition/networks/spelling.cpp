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

at::Tensor Spelling::decode(const at::Tensor& symbols) const {
  const at::Tensor on_host = symbols.cpu();
  const auto all = on_host.accessor<std::int64_t, 2>();
  std::vector<at::Tensor> rows;
  for (std::int64_t i = 0; i < all.size(0); ++i) {
    std::vector<std::int64_t> codes;
    for (std::int64_t at = 0; at < all.size(1) && all[i][at] >= 0; ++at) {
      std::ranges::copy(dictionary_.token(all[i][at]), std::back_inserter(codes));
    }
    rows.push_back(at::tensor(codes));
  }
  return pad_labels(rows);
}

Transcriber::Transcriber(const Options& postprocessor, const Dictionary& dictionary)
    : silent_{dictionary.blank()} {
  for (const std::string& name : postprocessor.one_or_many<std::string>("ignore_chars")) {
    if (const auto index = dictionary.find(name)) silent_.push_back(*index);
  }
}

at::Tensor Transcriber::operator()(const at::Tensor& paths, const at::Tensor& count) const {
  at::Tensor is_left_out = ~count;
  for (const std::int64_t symbol : silent_) is_left_out = is_left_out | (paths == symbol);
  const at::Tensor places = at::arange(paths.size(1), paths.options());
  const at::Tensor order =
      (places + is_left_out * paths.size(1)).argsort(/*stable=*/true, 1, /*descending=*/false);
  return paths.masked_fill(is_left_out, -1).gather(1, order);
}

}  // namespace keel::text_recognition
