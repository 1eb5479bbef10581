#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <ATen/core/Tensor.h>

#include "models/tasks/text_recognition/networks/spelling.h"
#include "runtime/config/registry.h"

namespace keel::text_recognition {

/// CTCModuleLoss: from a text to a label, and from a label to a loss.
class CtcModuleLoss : public Spelling {
 public:
  static constexpr std::string_view kKind = "text recognition loss";
  using Context = Dictionary;

  CtcModuleLoss(const Options& options, const Dictionary& dictionary);

  /// Whether the frames of a sample's padding count as its own, as with upstream's `flatten`.
  bool reads_padding() const { return reads_padding_; }
  /// Whether a sample whose label is too long stays in its batch with no loss, or is replaced.
  bool keeps_long_labels() const { return keeps_long_labels_; }

  /// Its arguments are those of `ctc_loss`.
  at::Tensor operator()(const at::Tensor& logits, const at::Tensor& labels,
                        const at::Tensor& lengths) const;

 private:
  std::string reduction_;
  bool reads_padding_;
  bool keeps_long_labels_;
};

/// CTCPostProcessor: reads the likeliest symbol of each frame.
class CtcReader {
 public:
  CtcReader(const Options& options, const Dictionary& dictionary);

  /// The symbols in the first `lengths` [N] frames, as a Transcriber gives them.
  at::Tensor operator()(const at::Tensor& logits, const at::Tensor& lengths) const;

 private:
  Transcriber transcriber_;
};

}  // namespace keel::text_recognition
