#include "runtime/optim/parameter_groups.h"

#include <algorithm>

namespace keel {
namespace {

class Rules {
 public:
  explicit Rules(const Options& options)
      : bias_lr_(options.find<double>("bias_lr_mult", kNonNegative)),
        norm_decay_(options.find<double>("norm_decay_mult", kNonNegative)),
        bias_decay_(options.find<double>("bias_decay_mult", kNonNegative)),
        depthwise_decay_(options.find<double>("dwconv_decay_mult", kNonNegative)),
        flat_decay_(options.find<double>("flat_decay_mult", kNonNegative)) {
    options.inapplicable({"bypass_duplicate", "dcn_offset_lr_mult"});
    const Options custom = options.section("custom_keys");
    std::vector<std::string> keys = custom.keys();
    std::ranges::sort(keys, [](const std::string& a, const std::string& b) {
      return a.size() != b.size() ? a.size() > b.size() : a < b;
    });
    for (const std::string& key : keys) {
      const Options rule = custom.section(key);
      custom_[key] = {rule.get_or("lr_mult", 1.0, kNonNegative),
                      rule.get_or("decay_mult", 1.0, kNonNegative)};
    }
  }

  // Upstream joins module and parameter with a dot even where the module's name is empty.
  static bool matches(const Parameter& parameter, const std::string& key) {
    const bool top_level = parameter.name.find('.') == std::string::npos;
    return ((top_level ? "." : "") + parameter.name).find(key) != std::string::npos;
  }

  ParameterGroup group_for(const Parameter& parameter) const {
    for (const auto& [key, group] : custom_) {
      if (matches(parameter, key)) return group;
    }
    const bool bias = parameter.name == "bias" || parameter.name.ends_with(".bias");
    return {bias && !parameter.in_norm ? bias_lr_.value_or(1) : 1, decay_mult(parameter, bias)};
  }

 private:
  double decay_mult(const Parameter& parameter, bool bias) const {
    if (parameter.in_norm && norm_decay_) return *norm_decay_;
    if (bias && bias_decay_) return *bias_decay_;
    if (parameter.in_depthwise_conv && depthwise_decay_) return *depthwise_decay_;
    return parameter.value.dim() == 1 ? flat_decay_.value_or(1) : 1;
  }

  std::optional<double> bias_lr_;
  std::optional<double> norm_decay_;
  std::optional<double> bias_decay_;
  std::optional<double> depthwise_decay_;
  std::optional<double> flat_decay_;
  Named<ParameterGroup> custom_;
};

}  // namespace

std::vector<ParameterGroup> group_parameters(const Options& paramwise,
                                             const std::vector<Parameter>& parameters, Log& log) {
  const Rules rules(paramwise);
  std::vector<ParameterGroup> groups;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const ParameterGroup wanted = rules.group_for(parameters[i]);
    auto group = std::ranges::find_if(groups, [&](const ParameterGroup& other) {
      return other.lr_mult == wanted.lr_mult && other.decay_mult == wanted.decay_mult;
    });
    if (group == groups.end()) group = groups.insert(group, wanted);
    group->members.push_back(i);
  }

  const Options custom = paramwise.section("custom_keys");
  for (const std::string& key : custom.keys()) {
    if (std::ranges::none_of(parameters, [&](const auto& p) { return Rules::matches(p, key); })) {
      log.warn("{}: the custom key '{}' matches no trainable parameter", custom.where(key), key);
    }
  }
  return groups;
}

}  // namespace keel
