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
  /// From what a Transcriber gives to code points, in the form of `kFoundText`.
  at::Tensor decode(const at::Tensor& symbols) const;
  const Dictionary& dictionary() const { return dictionary_; }

 private:
  const Dictionary& dictionary_;
  std::string letter_case_;
};

/// Picks the symbols that are written, without those in a `postprocessor`'s `ignore_chars`.
class Transcriber {
 public:
  Transcriber(const Options& postprocessor, const Dictionary& dictionary);

  /// Of the `paths` [N, T], the symbols that `count` [N, T] and are not blank, and then -1.
  at::Tensor operator()(const at::Tensor& paths, const at::Tensor& count) const;

 private:
  std::vector<std::int64_t> silent_;
};

}  // namespace keel::text_recognition
