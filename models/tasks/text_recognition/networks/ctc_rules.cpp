#include "models/tasks/text_recognition/networks/ctc_rules.h"

#include <ATen/ATen.h>

#include "models/ops/loss/ctc.h"

namespace keel::text_recognition {

CtcModuleLoss::CtcModuleLoss(const Options& options, const Dictionary& dictionary)
    : Spelling(options, dictionary),
      reduction_(options.one_of("reduction", {"mean", "sum", "none"})),
      reads_padding_(options.get_or("flatten", true)),
      keeps_long_labels_(options.get_or("zero_infinity", false)) {}

at::Tensor CtcModuleLoss::operator()(const at::Tensor& logits, const at::Tensor& labels,
                                     const at::Tensor& lengths) const {
  const at::Tensor losses = ctc_loss(logits, labels, lengths, dictionary().blank());
  if (reduction_ == "mean") return (losses / (labels >= 0).sum(1).clamp_min(1)).mean();
  return reduction_ == "sum" ? losses.sum() : losses;
}

CtcReader::CtcReader(const Options& options, const Dictionary& dictionary)
    : transcriber_(options, dictionary) {
  options.one_of("type", {"CTCPostProcessor"});
}

at::Tensor CtcReader::operator()(const at::Tensor& logits, const at::Tensor& lengths) const {
  const at::Tensor paths = logits.argmax(2);
  const at::Tensor before = at::constant_pad_nd(paths.slice(1, 0, -1), {1, 0}, -1);
  const at::Tensor frames = at::arange(paths.size(1), paths.options());
  return transcriber_(paths, (paths != before) & (frames < lengths.unsqueeze(1)));
}

}  // namespace keel::text_recognition
