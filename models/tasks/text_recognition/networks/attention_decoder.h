// The decoder of Sheng et al., 2019, "NRTR: A No-Recurrence Sequence-to-Sequence Model for Scene
// Text Recognition". It matches MMOCR's NRTRDecoder, CEModuleLoss and AttentionPostprocessor.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "models/nn/feature_norm.h"
#include "models/nn/init_config.h"
#include "models/tasks/text_recognition/networks/spelling.h"
#include "models/tasks/text_recognition/networks/text_attention.h"
#include "runtime/config/registry.h"

namespace keel::text_recognition {

/// The cross-entropy of each symbol of a text, and of its end.
class SymbolLoss : public Spelling {
 public:
  static constexpr std::string_view kKind = "text decoder loss";
  using Context = Dictionary;

  SymbolLoss(const Options& options, const Dictionary& dictionary);

  /// The `logits` [N, L, symbols] at each step are for the next of `symbols` [N, L].
  at::Tensor operator()(const at::Tensor& logits, const at::Tensor& symbols) const;

 private:
  std::string reduction_;
};

/// Writes a text a symbol at a time, looking at the image's features and at what it has written.
class AttentionDecoder final : public Layer {
 public:
  static constexpr std::string_view kKind = "attention decoder";
  struct Context {
    const Registry& registry;
    std::int64_t in_channels;
  };
  /// The features [N, tokens, C], and which of them show the image.
  struct Source {
    at::Tensor tokens;
    at::Tensor visible;
  };

  AttentionDecoder(const Options& options, const Context& context);

  void initialize(const InitContext& context) override { init_.apply(*this, context); }
  const SymbolLoss& loss() const { return *loss_; }
  /// `max_seq_len`, which includes a text's start and end.
  std::int64_t length() const { return length_; }

  /// [N, length]: the start, each of `labels`, the end and padding, as far as they fit.
  at::Tensor frame(const at::Tensor& labels) const;
  /// The logits [N, L, symbols] of what follows each of `symbols` [N, L].
  at::Tensor forward(const Source& source, const at::Tensor& symbols,
                     const ForwardContext& context) const;
  /// The logits [N, length, symbols] when each step is given the likeliest symbols before it.
  at::Tensor write(const Source& source, const ForwardContext& context) const;
  /// The symbols of those logits, as a Transcriber gives them.
  at::Tensor read(const at::Tensor& logits) const;

 private:
  class Block;
  class Symbols;
  using Memories = std::vector<TextAttention::Memory>;

  Memories remember(const Source& source, const ForwardContext& context) const;
  at::Tensor decode(const Source& source, const Memories& memories, const at::Tensor& symbols,
                    const ForwardContext& context) const;

  InitConfig init_;
  Dictionary dictionary_;
  std::unique_ptr<SymbolLoss> loss_;
  Transcriber transcriber_;
  TextTransformerShape shape_;
  std::int64_t length_;
  std::shared_ptr<Symbols> embedding_;
  at::Tensor positions_;
  std::vector<std::shared_ptr<Block>> blocks_;
  std::shared_ptr<LayerNorm> norm_;
  std::shared_ptr<Linear> classifier_;
};

}  // namespace keel::text_recognition
