#include "runtime/optim/parameter_groups.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/text.h"
#include "runtime/optim/layer_depths.h"

namespace keel {
namespace {

void refuse_misspelling(const Options& custom, const std::string& key,
                        const std::vector<Parameter>& parameters) {
  for (const Parameter& parameter : parameters) {
    const std::string_view part = split(parameter.name, '.').front();
    if (key.size() < 4 || edit_distance(key, part) > 1) continue;
    custom.fail(key, fmt::format("matches no parameter\nDid you mean '{}'?", part));
  }
}

// MMEngine's rules, by a parameter's name and the kind of its layer.
class DefaultRules : public ParameterRules {
 public:
  DefaultRules(const Options& options, const Context& context)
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
      if (std::ranges::any_of(context.parameters, [&](const auto& p) { return matches(p, key); }))
        continue;
      refuse_misspelling(custom, key, context.parameters);
      // Upstream's configs list keys for parts that only some of their models have.
      context.log.warn("{}: the custom key '{}' matches no trainable parameter", custom.where(key),
                       key);
    }
  }

  // Upstream joins module and parameter with a dot even where the module's name is empty.
  static bool matches(const Parameter& parameter, const std::string& key) {
    const bool top_level = parameter.name.find('.') == std::string::npos;
    return ((top_level ? "." : "") + parameter.name).find(key) != std::string::npos;
  }

  ParameterGroup group_for(const Parameter& parameter) const override {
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

// The learning rate shrinks by one factor for each layer down from the head.
struct LayerDecay {
  LayerDecay(const Options& options, std::string_view key, const std::vector<Parameter>& parameters)
      : rate(options.get<double>(key, {0, 1, true})), depths(parameters), layers(depths.last()) {
    if (depths.network() == LayerDepths::Network::other)
      options.fail(key, "needs a transformer or a ConvNeXt as the backbone");
  }

  double lr_mult(const Parameter& parameter) const {
    const auto depth =
        by_stage ? LayerDepths::stage_of(parameter.name) : depths.depth_of(parameter.name, layers);
    return std::pow(rate, layers + 1 - depth.value_or(layers + 1));
  }

  double rate;
  LayerDepths depths;
  std::int64_t layers;
  bool by_stage = false;
};

// The layer decay of MMSegmentation and MMDetection, under which vectors have no weight decay.
class SegmentorLayerDecay final : public ParameterRules {
 public:
  SegmentorLayerDecay(const Options& options, const Context& context, std::string_view rate_key)
      : decay_(options, rate_key, context.parameters) {
    const bool is_convnext = decay_.depths.network() == LayerDepths::Network::convnext;
    decay_.by_stage = options.one_of("decay_type", {"layer_wise", "layer_wise_vit",
                                                    "stage_wise"}) == "stage_wise";
    if (decay_.by_stage && !is_convnext)
      options.fail("decay_type", "needs a ConvNeXt as the backbone");
    const auto found =
        std::exchange(decay_.layers, options.get<std::int64_t>("num_layers", kCount));
    if (found == decay_.layers || is_convnext) return;
    context.log.warn("{}: num_layers is {}, and the backbone has {}", options.where("num_layers"),
                     decay_.layers, found);
  }

  ParameterGroup group_for(const Parameter& parameter) const override {
    const bool is_vector = parameter.value.dim() == 1 || parameter.name.ends_with(".bias");
    return {decay_.lr_mult(parameter), is_vector ? 0.0 : 1.0};
  }

 private:
  LayerDecay decay_;
};

// MMPreTrain's layer decay, which takes the weight decay from the default rules.
class ClassifierLayerDecay final : public DefaultRules {
 public:
  ClassifierLayerDecay(const Options& options, const Context& context)
      : DefaultRules(options, context), decay_(options, "layer_decay_rate", context.parameters) {
    options.supports_only("bias_lr_mult", "null");
    options.supports_only("dwconv_decay_mult", "null");
    const Options custom = options.section("custom_keys");
    for (const std::string& key : custom.keys())
      custom.section(key).supports_only("lr_mult", "null");
  }

  ParameterGroup group_for(const Parameter& parameter) const override {
    return {decay_.lr_mult(parameter), DefaultRules::group_for(parameter).decay_mult};
  }

 private:
  LayerDecay decay_;
};

template <class Rules>
void add_rules(Registry& registry, std::string_view name, const auto&... extras) {
  registry.add<ParameterRules>(
      name, [=](const Options& wrapper, const ParameterRules::Context& context) {
        return std::make_unique<Rules>(wrapper.section("paramwise_cfg"), context, extras...);
      });
}

}  // namespace

void register_parameter_rules(Registry& registry) {
  using namespace std::string_view_literals;
  add_rules<DefaultRules>(registry, "DefaultOptimWrapperConstructor");
  add_rules<SegmentorLayerDecay>(registry, "LayerDecayOptimizerConstructor", "layer_decay_rate"sv);
  add_rules<SegmentorLayerDecay>(registry, "LearningRateDecayOptimizerConstructor", "decay_rate"sv);
  add_rules<ClassifierLayerDecay>(registry, "LearningRateDecayOptimWrapperConstructor");
}

std::vector<ParameterGroup> group_parameters(const Options& wrapper, const Registry& registry,
                                             const std::vector<Parameter>& parameters, Log& log) {
  const auto rules = registry.build_named<ParameterRules>(wrapper, "constructor", {parameters, log},
                                                          "DefaultOptimWrapperConstructor");
  std::vector<ParameterGroup> groups;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const ParameterGroup wanted = rules->group_for(parameters[i]);
    auto group = std::ranges::find_if(groups, [&](const ParameterGroup& other) {
      return other.lr_mult == wanted.lr_mult && other.decay_mult == wanted.decay_mult;
    });
    if (group == groups.end()) group = groups.insert(group, wanted);
    group->members.push_back(i);
  }
  return groups;
}

}  // namespace keel
