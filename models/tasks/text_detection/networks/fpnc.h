#pragma once

#include <memory>
#include <vector>

#include "models/necks/neck.h"
#include "models/nn/conv_module.h"
#include "models/nn/init_config.h"

namespace keel::text_detection {

/// A feature pyramid whose levels are joined into one map, of the finest one's size.
class Fpnc final : public Neck {
 public:
  Fpnc(const Options& options, const Context& context);

  void initialize(const InitContext& context) override { init_.apply(*this, context); }
  std::vector<std::int64_t> out_channels() const override { return {joined_channels_}; }
  Features forward(Features features, const ForwardContext& context) const override;

 private:
  class ScaleAttention;

  InitConfig init_;
  std::int64_t joined_channels_;
  std::vector<std::shared_ptr<ConvModule>> laterals_;
  std::vector<std::shared_ptr<ConvModule>> smoothers_;
  std::shared_ptr<ConvModule> before_attention_;
  std::shared_ptr<ScaleAttention> attention_;
  std::shared_ptr<ConvModule> last_;
};

}  // namespace keel::text_detection
