#pragma once

#include "models/backbones/backbone.h"

namespace keel {

class Neck : public Layer {
 public:
  static constexpr std::string_view kKind = "neck";
  struct Context {
    std::vector<std::int64_t> in_channels;
  };

  virtual std::vector<std::int64_t> out_channels() const = 0;
  virtual Features forward(Features features, const ForwardContext& context) const = 0;
};

}  // namespace keel
