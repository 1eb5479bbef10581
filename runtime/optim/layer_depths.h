#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/optim/parameters.h"

namespace keel {

/// For layer-wise learning rates: how deep each parameter of a backbone lies, as its name tells.
/// The embedding is at 0, and the layers count from 1.
class LayerDepths {
 public:
  enum class Network : std::uint8_t { other, transformer, swin, convnext };

  explicit LayerDepths(const std::vector<Parameter>& parameters);

  Network network() const { return network_; }
  /// The depth of the backbone's last layer. ConvNeXt counts three blocks as one layer.
  std::int64_t last() const;

  /// Nothing for what follows the backbone's layers. A ConvNeXt's last stage lies at `last`.
  std::optional<std::int64_t> depth_of(std::string_view parameter, std::int64_t last) const;
  /// For ConvNeXt: the number of the parameter's stage, with all downsampling at 0.
  static std::optional<std::int64_t> stage_of(std::string_view parameter);

 private:
  std::int64_t blocks_before(std::int64_t stage) const;

  Network network_ = Network::other;
  /// The blocks of each stage. A plain transformer has one stage.
  std::map<std::int64_t, std::int64_t> blocks_;
};

}  // namespace keel
