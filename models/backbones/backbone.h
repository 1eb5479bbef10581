#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "runtime/config/registry.h"
#include "runtime/model/layer.h"

namespace keel {

/// Feature maps, from the finest to the coarsest.
using Features = std::vector<at::Tensor>;

class Backbone : public Layer {
 public:
  static constexpr std::string_view kKind = "backbone";
  struct Context {
    /// The channels of the data's images.
    std::int64_t in_channels;
  };

  virtual std::vector<std::int64_t> out_channels() const = 0;
  virtual Features forward(const at::Tensor& images, const ForwardContext& context) const = 0;
};

}  // namespace keel
