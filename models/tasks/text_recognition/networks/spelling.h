#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <ATen/core/Tensor.h>

#include "models/tasks/text_recognition/networks/dictionary.h"

namespace keel::text_recognition {

/// Turns a text into a label, in the `letter_case` that a `module_loss` asks for.
class Spelling {
 public:
  Spelling(const Options& loss, const Dictionary& dictionary);

  std::vector<std::int64_t> encode(const std::string& text) const;
  /// The characters of a label, in the letter case that training uses.
  std::u32string characters_of(const std::string& text) const;
  const Dictionary& dictionary() const { return dictionary_; }

 private:
  const Dictionary& dictionary_;
  std::string letter_case_;
};

/// Turns symbols back into text, without those in a `postprocessor`'s `ignore_chars`.
class Transcriber {
 public:
  Transcriber(const Options& postprocessor, const Dictionary& dictionary);

  /// The code points of the texts, in the form of `kFoundText`.
  at::Tensor operator()(const std::vector<std::vector<std::int64_t>>& texts) const;

 private:
  const Dictionary& dictionary_;
  std::vector<bool> silent_;
};

}  // namespace keel::text_recognition
