#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "models/nn/conv_module.h"
#include "models/nn/init_config.h"
#include "models/necks/neck.h"

namespace keel {

/// The feature pyramid network: each map gains the coarser ones, and more levels may follow.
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
