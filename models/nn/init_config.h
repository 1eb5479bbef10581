#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/config/options.h"
#include "runtime/model/layer.h"
#include "runtime/weights/weights.h"

namespace keel {

/// A component's `init_cfg`: rules for the starting values of the layers in it, or a file of them.
class InitConfig {
 public:
  /// Reads `component`'s `init_cfg`. If that is absent, `fallback`, in YAML, stands in.
  explicit InitConfig(const Options& component, std::string_view fallback = "null");
  static InitConfig from_yaml(std::string_view rules);
  /// For components in which an `init_cfg` of null counts as left out.
  static InitConfig unless_given(const Options& component, std::string_view fallback) {
    return component.has("init_cfg") ? InitConfig(component) : from_yaml(fallback);
  }

  const std::optional<WeightSource>& pretrained() const { return pretrained_; }
  void set_pretrained(WeightSource source) { pretrained_ = std::move(source); }
  /// Renames or reshapes the tensors of the file, if there is one, before they are matched.
  void adapt_pretrained(std::function<TensorMap(const TensorMap&)> adapt) {
    if (pretrained_) pretrained_->adapt = std::move(adapt);
  }

  /// In MMEngine's order: the rules, the children's own `init_cfg`, and then the file. `adjust`
  /// sets what no rule can, before the file is loaded.
  void apply(Layer& component, const InitContext& context,
             const std::function<void()>& adjust = {}) const;

 private:
  struct Rule {
    /// The kinds of layer that the rule applies to, or else the child to all of whose layers it
    /// applies.
    std::vector<std::string> layers;
    std::string child;
    std::string where;
    std::function<void(const at::Tensor& weight, RandomKey key)> fill;
    double bias;
  };

  void read(const Options& component);
  static Rule read_rule(const Options& options);
  void read_rules(const Options& options);
  static std::vector<Layer*> layers_of(const Rule& rule, const Layer& component);

  std::vector<Rule> rules_;
  std::optional<WeightSource> pretrained_;
};

}  // namespace keel
