#pragma once

#include <memory>
#include <vector>

#include "models/backbones/backbone.h"
#include "models/nn/batch_norm.h"
#include "models/nn/conv2d.h"
#include "models/nn/init_config.h"

namespace keel::text_recognition {

/// CRNN's seven convolutions, which turn an image 32 pixels high into one row of frames.
class MiniVgg final : public Backbone {
 public:
  MiniVgg(const Options& options, const Context& context);

  static std::int64_t frames_of(std::int64_t width) { return width / 4 + 1; }

  void initialize(const InitContext& context) override { init_.apply(*this, context); }
  std::vector<std::int64_t> out_channels() const override { return {out_channels_}; }
  void check_size(at::IntArrayRef size) const override;
  Features forward(const at::Tensor& images, const ForwardContext& context) const override;

 private:
  struct Stage {
    std::shared_ptr<Conv2d> conv;
    std::shared_ptr<BatchNorm> norm;
  };

  InitConfig init_;
  bool leaky_;
  std::int64_t out_channels_;
  std::vector<Stage> stages_;
};

}  // namespace keel::text_recognition
