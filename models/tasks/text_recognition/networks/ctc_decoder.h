#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "models/nn/conv2d.h"
#include "models/nn/init_config.h"
#include "models/nn/linear.h"
#include "models/nn/lstm.h"
#include "models/tasks/text_recognition/networks/ctc_rules.h"

namespace keel::text_recognition {

/// Scores each symbol at each frame, through CRNN's two recurrent layers or one convolution, or
/// through SVTR's linear layer.
class CtcDecoder final : public Layer {
 public:
  static constexpr std::string_view kKind = "decoder";
  struct Context {
    const Registry& registry;
    std::int64_t in_channels;
  };

  CtcDecoder(const Options& options, const Context& context, bool is_linear);

  void initialize(const InitContext& context) override { init_.apply(*this, context); }
  const CtcModuleLoss& loss() const { return *loss_; }
  const CtcReader& reader() const { return reader_; }

  /// [N, C, 1, T] to [N, T, symbols].
  at::Tensor forward(const at::Tensor& features, const ForwardContext& context) const;

 private:
  struct Recurrence {
    std::shared_ptr<BidirectionalLstm> lstm;
    std::shared_ptr<Linear> embedding;
  };

  InitConfig init_;
  Dictionary dictionary_;
  std::unique_ptr<CtcModuleLoss> loss_;
  CtcReader reader_;
  std::vector<Recurrence> recurrences_;
  std::shared_ptr<Conv2d> convolution_;
  std::shared_ptr<Linear> linear_;
};

}  // namespace keel::text_recognition
