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

 protected:
  /// Refuses an `in_channels` that is not what the backbone gives.
  static void check_in_channels(const Options& options, const Context& context) {
    if (options.get_or("in_channels", context.in_channels) == context.in_channels) return;
    options.fail(
        "in_channels",
        fmt::format("must be {}, as the backbone gives\nIt may be left out.", context.in_channels));
  }
};

}  // namespace keel
