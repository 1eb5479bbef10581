#include "models/tasks/text_recognition/networks/attention_decoder.h"

#include <algorithm>

#include <ATen/ATen.h>

#include "models/nn/branches.h"
#include "models/nn/fill.h"

namespace keel::text_recognition {
namespace {

class PositionTable final : public Layer {
 public:
  PositionTable(std::int64_t positions, std::int64_t width)
      : table_(register_buffer("position_table", at::empty({1, positions, width}))) {}

  void reset(RandomKey /*key*/) override {
    table_.copy_(sinusoid_table(table_.size(1), table_.size(2)));
  }
  const at::Tensor& table() const { return table_; }

 private:
  at::Tensor table_;
};

}  // namespace

SymbolLoss::SymbolLoss(const Options& options, const Dictionary& dictionary)
    : Spelling(options, dictionary),
      reduction_(options.one_of("reduction", {"none", "mean", "sum"})) {
  if (!options.get_or("ignore_first_char", false))
    options.fail("ignore_first_char", "must be true, or the decoder would learn to copy its input");
  options.supports_only("ignore_char", "padding");
  options.one_of("pad_with", {"auto", "padding"});
  options.inapplicable({"flatten"});
}

// Upstream's default leaves the mean to the trainer, which counts the padding too.
at::Tensor SymbolLoss::operator()(const at::Tensor& logits, const at::Tensor& symbols) const {
  const at::Tensor next = symbols.slice(1, 1).flatten();
  const at::Tensor losses = at::cross_entropy_loss(logits.slice(1, 0, -1).flatten(0, 1), next, {},
                                                   at::Reduction::None, dictionary().blank());
  if (reduction_ == "none") return losses.mean();
  return reduction_ == "sum" ? losses.sum() : losses.sum() / (next != dictionary().blank()).sum();
}

// The padding's vector stays zero.
class AttentionDecoder::Symbols final : public Layer {
 public:
  Symbols(const Dictionary& dictionary, std::int64_t width)
      : padding_(dictionary.blank()),
        weight_(register_parameter("weight", at::empty({dictionary.size(), width}))) {
    class_rows = ClassRows{};
  }

  void reset(RandomKey key) override {
    fill_normal(weight_, 0, 1, key);
    weight_[padding_].zero_();
  }
  at::Tensor forward(const at::Tensor& symbols) const {
    return at::embedding(weight_, symbols, padding_);
  }

 private:
  std::int64_t padding_;
  at::Tensor weight_;
};

class AttentionDecoder::Block final : public Layer {
 public:
  explicit Block(const TextTransformerShape& shape)
      : dropout_(shape.dropout),
        norms_{add<LayerNorm>("norm1", shape.width, 1e-5),
               add<LayerNorm>("norm2", shape.width, 1e-5),
               add<LayerNorm>("norm3", shape.width, 1e-5)},
        to_text_(add<TextAttention>("self_attn", shape)),
        to_image_(add<TextAttention>("enc_attn", shape)),
        feed_forward_(add<Layer>("mlp")),
        widen_(feed_forward_->add<Linear>("w_1", shape.width, shape.hidden_width)),
        narrow_(feed_forward_->add<Linear>("w_2", shape.hidden_width, shape.width)) {}

  const TextAttention& to_image() const { return *to_image_; }

  at::Tensor forward(at::Tensor tokens, const at::Tensor& earlier,
                     const TextAttention::Memory& image, const at::Tensor& visible,
                     const ForwardContext& context) const {
    const at::Tensor normed = norms_[0]->forward(tokens, context);
    tokens =
        tokens + to_text_->forward(normed, to_text_->remember(normed, context), earlier, context);
    tokens =
        tokens + to_image_->forward(norms_[1]->forward(tokens, context), image, visible, context);
    const at::Tensor hidden =
        at::gelu(widen_->forward(norms_[2]->forward(tokens, context), context));
    return context.output(*this, tokens + drop_in(*feed_forward_, narrow_->forward(hidden, context),
                                                  dropout_, context));
  }

 private:
  double dropout_;
  std::array<std::shared_ptr<LayerNorm>, 3> norms_;
  std::shared_ptr<TextAttention> to_text_;
  std::shared_ptr<TextAttention> to_image_;
  std::shared_ptr<Layer> feed_forward_;
  std::shared_ptr<Linear> widen_;
  std::shared_ptr<Linear> narrow_;
};

AttentionDecoder::AttentionDecoder(const Options& options, const Context& context)
    : init_(options),
      dictionary_(options.required_section("dictionary")),
      loss_(context.registry.build<SymbolLoss>(options.required_section("module_loss"), dictionary_,
                                               "mmocr.CEModuleLoss")),
      transcriber_(options.section("postprocessor"), dictionary_),
      shape_(TextTransformerShape::read(options, context.in_channels)),
      length_(options.get_or<std::int64_t>("max_seq_len", 30, {2, 4096})),
      embedding_(add<Symbols>("trg_word_emb", dictionary_, shape_.width)) {
  options.section("postprocessor").one_of("type", {"AttentionPostprocessor"});
  options.supports_only("d_embedding", std::to_string(shape_.width));
  if (!dictionary_.find("start") || !dictionary_.find("end"))
    options.fail("dictionary", "needs with_start and with_end");
  const auto positions = options.get_or<std::int64_t>("n_position", 200, {1, 16384});
  if (positions < length_) options.fail("n_position", "must be at least max_seq_len");
  positions_ = add<PositionTable>("position_enc", positions, shape_.width)->table();
  const auto list = add<Layer>("layer_stack");
  blocks_.resize(options.get_or<std::int64_t>("n_layers", 6, {1, 256}));
  for (std::size_t i = 0; i < blocks_.size(); ++i)
    blocks_[i] = list->add<Block>(std::to_string(i), shape_);
  norm_ = add<LayerNorm>("layer_norm", shape_.width, 1e-6);
  classifier_ = add<Linear>("classifier", shape_.width, dictionary_.size());
  classifier_->class_rows = ClassRows{};
}

at::Tensor AttentionDecoder::frame(const at::Tensor& labels) const {
  const at::Tensor padded = at::constant_pad_nd(labels, {0, length_ - 1 - labels.size(1)}, -1);
  const at::Tensor is_end = at::arange(length_ - 1, labels.options()) == (labels >= 0).sum(1, true);
  const at::Tensor text = padded.masked_fill(padded < 0, dictionary_.blank())
                              .masked_fill_(is_end, *dictionary_.find("end"));
  return at::constant_pad_nd(text, {1, 0}, *dictionary_.find("start"));
}

AttentionDecoder::Memories AttentionDecoder::remember(const Source& source,
                                                      const ForwardContext& context) const {
  Memories memories(blocks_.size());
  for (std::size_t i = 0; i < blocks_.size(); ++i)
    memories[i] = blocks_[i]->to_image().remember(source.tokens, context);
  return memories;
}

at::Tensor AttentionDecoder::decode(const Source& source, const Memories& memories,
                                    const at::Tensor& symbols,
                                    const ForwardContext& context) const {
  const std::int64_t count = symbols.size(1);
  const at::Tensor is_written = (symbols != dictionary_.blank()).view({-1, 1, 1, count});
  const at::Tensor earlier = is_written & at::ones({count, count}, is_written.options()).tril_();
  const at::Tensor visible = source.visible.unsqueeze(1).unsqueeze(1);
  at::Tensor tokens = drop_in(*this, embedding_->forward(symbols) + positions_.narrow(1, 0, count),
                              shape_.dropout, context);
  for (std::size_t i = 0; i < blocks_.size(); ++i)
    tokens = blocks_[i]->forward(tokens, earlier, memories[i], visible, context);
  return classifier_->forward(norm_->forward(tokens, context), context)
      .to(context.compute.weight_dtype());
}

at::Tensor AttentionDecoder::forward(const Source& source, const at::Tensor& symbols,
                                     const ForwardContext& context) const {
  return decode(source, remember(source, context), symbols, context);
}

at::Tensor AttentionDecoder::write(const Source& source, const ForwardContext& context) const {
  const Memories memories = remember(source, context);
  at::Tensor symbols =
      source.tokens.new_full({source.tokens.size(0), 1}, *dictionary_.find("start"), at::kLong);
  for (;;) {
    at::Tensor logits = decode(source, memories, symbols, context);
    if (symbols.size(1) == length_) return logits;
    symbols = at::cat({symbols, logits.narrow(1, -1, 1).argmax(2)}, 1);
  }
}

at::Tensor AttentionDecoder::read(const at::Tensor& logits) const {
  const at::Tensor paths = logits.argmax(2);
  return transcriber_(paths, (paths == *dictionary_.find("end")).cumsum(1) == 0);
}

}  // namespace keel::text_recognition
