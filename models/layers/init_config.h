#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/checkpoint/weights.h"
#include "runtime/config/options.h"
#include "runtime/model/layer.h"

namespace keel {

/// A component's `init_cfg`: rules for the starting values of the layers in it, or a file of them.
class InitConfig {
 public:
  /// Reads `component`'s `init_cfg`. If that is absent, `fallback`, in YAML, stands in.
  explicit InitConfig(const Options& component, std::string_view fallback = "null");

  bool is_pretrained() const { return pretrained_.has_value(); }
  void set_pretrained(WeightSource source) { pretrained_ = std::move(source); }

  /// In MMEngine's order: the rules, the children's own `init_cfg`, and then the file.
  void apply(Layer& component, const InitContext& context) const;

 private:
  struct Rule {
    std::vector<std::string> layers;
    std::function<void(const at::Tensor& weight, RandomKey key)> fill;
    double bias;
  };

  void read(const Options& component);

  std::vector<Rule> rules_;
  std::optional<WeightSource> pretrained_;
};

}  // namespace keel
