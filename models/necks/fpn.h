// Lin et al., 2017, "Feature Pyramid Networks for Object Detection". It matches MMDetection's FPN.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "models/necks/neck.h"
#include "models/nn/conv_module.h"
#include "models/nn/init_config.h"

namespace keel {

/// Adds the coarser maps to each finer one. Extra levels may follow.
class Fpn final : public Neck {
 public:
  Fpn(const Options& options, const Context& context);

  std::vector<std::int64_t> out_channels() const override;
  Features forward(Features features, const ForwardContext& context) const override;
  void initialize(const InitContext& context) override { init_.apply(*this, context); }

 private:
  /// Where the levels beyond the backbone's come from.
  enum class Extra : std::uint8_t { subsampled, from_input, from_lateral, from_output };
  static Extra read_extra(const Options& options);

  InitConfig init_;
  std::int64_t channels_;
  std::int64_t first_input_;
  std::int64_t levels_;
  Extra extra_;
  bool relu_before_extra_;
  std::vector<std::shared_ptr<ConvModule>> laterals_;
  std::vector<std::shared_ptr<ConvModule>> outputs_;
};

}  // namespace keel
