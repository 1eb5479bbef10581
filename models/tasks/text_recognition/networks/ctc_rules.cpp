#include "models/tasks/text_recognition/networks/ctc_rules.h"

#include <algorithm>

#include <ATen/ATen.h>

#include "models/ops/loss/ctc.h"
#include "runtime/core/unicode.h"

namespace keel::text_recognition {

CtcModuleLoss::CtcModuleLoss(const Options& options, const Dictionary& dictionary)
    : dictionary_(dictionary),
      letter_case_(options.one_of("letter_case", {"unchanged", "lower", "upper"})),
      reduction_(options.one_of("reduction", {"mean", "sum", "none"})),
      reads_padding_(options.get_or("flatten", true)),
      keeps_long_labels_(options.get_or("zero_infinity", false)) {}

std::vector<std::int64_t> CtcModuleLoss::encode(const std::string& text) const {
  return dictionary_.encode(characters_of(text));
}

std::u32string CtcModuleLoss::characters_of(const std::string& text) const {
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

at::Tensor CtcModuleLoss::operator()(const at::Tensor& logits, const at::Tensor& labels,
                                     const at::Tensor& lengths) const {
  const at::Tensor losses = ctc_loss(logits, labels, lengths, dictionary_.blank());
  if (reduction_ == "mean") return (losses / (labels >= 0).sum(1).clamp_min(1)).mean();
  return reduction_ == "sum" ? losses.sum() : losses;
}

CtcReader::CtcReader(const Options& options, const Dictionary& dictionary)
    : dictionary_(dictionary), silent_(dictionary.size()) {
  options.one_of("type", {"CTCPostProcessor"});
  for (const std::string& name : options.one_or_many<std::string>("ignore_chars")) {
    if (const auto index = dictionary.find(name)) silent_[*index] = true;
  }
}

at::Tensor CtcReader::operator()(const at::Tensor& logits, const at::Tensor& lengths) const {
  const at::Tensor paths = logits.argmax(2).cpu().contiguous();
  const at::Tensor counts = lengths.cpu();
  std::vector<at::Tensor> texts;
  for (std::int64_t i = 0; i < paths.size(0); ++i) {
    const std::span path(paths[i].const_data_ptr<std::int64_t>(), counts[i].item<std::int64_t>());
    std::vector<std::int64_t> codes;
    for (const std::int64_t symbol : ctc_collapse(path, dictionary_.blank())) {
      const std::u32string& token = dictionary_.token(symbol);
      if (!silent_[symbol]) codes.insert(codes.end(), token.begin(), token.end());
    }
    texts.push_back(at::tensor(codes));
  }
  return pad_labels(texts);
}

}  // namespace keel::text_recognition
