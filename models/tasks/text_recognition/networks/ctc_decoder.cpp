#include "models/tasks/text_recognition/networks/ctc_decoder.h"

#include "models/nn/head_options.h"

namespace keel::text_recognition {

CtcDecoder::CtcDecoder(const Options& options, const Context& context, bool is_linear)
    : init_(options, "{type: Xavier, layer: Conv2d}"),
      dictionary_(options.required_section("dictionary")),
      loss_(context.registry.build<CtcModuleLoss>(options.section("module_loss"), dictionary_,
                                                  "mmocr.CTCModuleLoss")),
      reader_(options.section("postprocessor"), dictionary_) {
  options.inapplicable({"max_seq_len"});
  std::int64_t channels = read_shared_channels(options, "in_channels", {context.in_channels});
  if (is_linear) {
    linear_ = add<Linear>("decoder", channels, dictionary_.size());
    linear_->class_rows = ClassRows{};
    return;
  }
  if (!options.get_or("rnn_flag", false)) {
    options.inapplicable({"hidden_channels"});
    convolution_ =
        add<Conv2d>("decoder", ConvShape{channels, dictionary_.size(), 1}, ConvStyle{.bias = true});
    convolution_->class_rows = ClassRows{};
    return;
  }
  const auto hidden = options.get_or<std::int64_t>("hidden_channels", 256, {1, 8192});
  const auto list = add<Layer>("decoder");
  for (const std::int64_t outputs : {hidden, dictionary_.size()}) {
    const auto layer = list->add<Layer>(std::to_string(recurrences_.size()));
    recurrences_.push_back({layer->add<BidirectionalLstm>("rnn", channels, hidden),
                            layer->add<Linear>("embedding", 2 * hidden, outputs)});
    channels = outputs;
  }
  recurrences_.back().embedding->class_rows = ClassRows{};
}

at::Tensor CtcDecoder::forward(const at::Tensor& features, const ForwardContext& context) const {
  if (linear_) return linear_->forward(features.squeeze(2).mT(), context);
  if (convolution_) return convolution_->forward(features, context).squeeze(2).transpose(1, 2);
  at::Tensor frames = features.squeeze(2).permute({2, 0, 1});
  for (const auto& [lstm, embedding] : recurrences_) {
    frames = embedding->forward(lstm->forward(frames, context), context);
  }
  return frames.transpose(0, 1);
}

}  // namespace keel::text_recognition
