#include "runtime/optim/parameter_groups.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/text.h"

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

// MMSegmentation's rule for transformers: the rate shrinks by one factor for each layer down from
// the head, and vectors have no weight decay.
class LayerDecay {
 public:
  LayerDecay(const Options& options, std::string_view rate_key,
             const std::vector<Parameter>& parameters, Log& log)
      : layers_(options.get<std::int64_t>("num_layers", kCount)),
        rate_(options.get<double>(rate_key, {0, 1, true})) {
    options.one_of("decay_type", {"layer_wise", "layer_wise_vit"});
    std::int64_t found = 0;
    for (const Parameter& parameter : parameters) {
      found = std::max(found, layer_number(parameter.name).value_or(0));
    }
    if (found == 0) options.fail(rate_key, "needs a transformer, such as BEiT, as the backbone");
    if (found != layers_) {
      log.warn("{}: num_layers is {}, and the backbone has {}", options.where("num_layers"),
               layers_, found);
    }
  }

  ParameterGroup group_for(const Parameter& parameter) const {
    const std::int64_t top = layers_ + 1;
    return {std::pow(rate_, top - layer_number(parameter.name).value_or(top)),
            parameter.value.dim() == 1 || parameter.name.ends_with(".bias") ? 0.0 : 1.0};
  }

 private:
  // From 0 for the embedding. Nothing for what comes after the layers.
  static std::optional<std::int64_t> layer_number(std::string_view name) {
    const std::vector<std::string_view> words = split(name, '.');
    if (words.size() < 2 || words[0] != "backbone") return std::nullopt;
    for (const std::string_view early : {"cls_token", "mask_token", "pos_embed", "patch_embed"}) {
      if (words[1] == early) return 0;
    }
    if (words[1] != "layers" || words.size() < 3) return std::nullopt;
    const auto index = parse_number<std::int64_t>(words[2]);
    return index ? std::optional(*index + 1) : std::nullopt;
  }

  std::int64_t layers_;
  double rate_;
};

void refuse_misspelling(const Options& custom, const std::string& key,
                        const std::vector<Parameter>& parameters) {
  for (const Parameter& parameter : parameters) {
    const std::string_view part = split(parameter.name, '.').front();
    if (key.size() < 4 || edit_distance(key, part) > 1) continue;
    custom.fail(key, fmt::format("matches no parameter\nDid you mean '{}'?", part));
  }
}

template <class AnyRules>
std::vector<ParameterGroup> sort_by(const AnyRules& rules,
                                    const std::vector<Parameter>& parameters) {
  std::vector<ParameterGroup> groups;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const ParameterGroup wanted = rules.group_for(parameters[i]);
    auto group = std::ranges::find_if(groups, [&](const ParameterGroup& other) {
      return other.lr_mult == wanted.lr_mult && other.decay_mult == wanted.decay_mult;
    });
    if (group == groups.end()) group = groups.insert(group, wanted);
    group->members.push_back(i);
  }
  return groups;
}

}  // namespace

std::vector<ParameterGroup> group_parameters(const Options& wrapper,
                                             const std::vector<Parameter>& parameters, Log& log) {
  const Options paramwise = wrapper.section("paramwise_cfg");
  const auto rate_key =
      wrapper.choice<std::string_view>("constructor",
                                       {{"DefaultOptimWrapperConstructor", {}},
                                        {"LayerDecayOptimizerConstructor", "layer_decay_rate"},
                                        {"LearningRateDecayOptimizerConstructor", "decay_rate"}},
                                       {});
  if (!rate_key.empty()) {
    return sort_by(LayerDecay(paramwise, rate_key, parameters, log), parameters);
  }

  const Options custom = paramwise.section("custom_keys");
  for (const std::string& key : custom.keys()) {
    if (std::ranges::none_of(parameters, [&](const auto& p) { return Rules::matches(p, key); })) {
      refuse_misspelling(custom, key, parameters);
      // Upstream's configs list keys for parts that only some of their models have.
      log.warn("{}: the custom key '{}' matches no trainable parameter", custom.where(key), key);
    }
  }
  return sort_by(Rules(paramwise), parameters);
}

}  // namespace keel
