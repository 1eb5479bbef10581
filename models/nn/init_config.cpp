#include "models/nn/init_config.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "models/nn/batch_norm.h"
#include "models/nn/conv2d.h"
#include "models/nn/conv3d.h"
#include "models/nn/fill.h"
#include "models/nn/linear.h"
#include "models/nn/upconv.h"
#include "runtime/config/yaml_reader.h"
#include "runtime/core/text.h"

namespace keel {
namespace {

using Fill = std::function<void(const at::Tensor&, RandomKey)>;

template <class Kind>
bool is_a(const Layer& layer) {
  return dynamic_cast<const Kind*>(&layer) != nullptr;
}

// PyTorch's class names. Configs often list kinds that their model does not have.
const Named<bool (*)(const Layer&)>& layer_kinds() {
  constexpr auto kNone = [](const Layer& /*layer*/) { return false; };
  static const Named<bool (*)(const Layer&)> kinds{{"Conv2d", is_a<Conv2d>},
                                                   {"Linear", is_a<Linear>},
                                                   {"_BatchNorm", is_a<BatchNorm>},
                                                   {"BatchNorm2d", is_a<BatchNorm>},
                                                   {"SyncBatchNorm", is_a<BatchNorm>},
                                                   {"BatchNorm1d", is_a<BatchNorm>},
                                                   {"Conv", kNone},
                                                   {"BatchNorm", kNone},
                                                   {"Conv1d", kNone},
                                                   {"Conv3d", is_a<Conv3d>},
                                                   {"BatchNorm3d", is_a<BatchNorm>},
                                                   {"GroupNorm", is_a<GroupNorm>},
                                                   {"LayerNorm", is_a<LayerNorm>},
                                                   {"ConvTranspose2d", is_a<UpConv>}};
  return kinds;
}

// Draws with a variance of gain^2 / fan, normally or uniformly as `distribution` says.
Fill scaled_by_fan(const Options& options, double gain, double (*fan)(const at::Tensor&)) {
  const bool uniform = options.one_of("distribution", {"normal", "uniform"}) == "uniform";
  return [=, where = options.where()](const at::Tensor& weight, RandomKey key) {
    if (weight.dim() < 2) throw InputError("{}: this rule cannot apply to a norm layer", where);
    const double std = gain / std::sqrt(fan(weight));
    if (uniform) {
      fill_uniform(weight, -std::numbers::sqrt3 * std, std::numbers::sqrt3 * std, key);
    } else {
      fill_normal(weight, 0, std, key);
    }
  };
}

Fill read_kaiming(const Options& options) {
  const double slope = options.get_or("a", 0.0);
  const auto gain = options.choice<double>("nonlinearity",
                                           {{"relu", std::numbers::sqrt2},
                                            {"leaky_relu", std::sqrt(2 / (1 + slope * slope))},
                                            {"linear", 1},
                                            {"conv2d", 1},
                                            {"sigmoid", 1},
                                            {"tanh", 5.0 / 3}},
                                           std::numbers::sqrt2);
  return scaled_by_fan(
      options, gain, options.one_of("mode", {"fan_out", "fan_in"}) == "fan_in" ? fan_in : fan_out);
}

std::string read_type(const Options& options) {
  if (!options.has("type")) options.fail_missing("type");
  return options.one_of(
      "type", {"Pretrained", "Constant", "Normal", "TruncNormal", "Uniform", "Kaiming", "Xavier"});
}

Fill read_fill(const Options& options) {
  const std::string type = read_type(options);
  if (type == "Pretrained") options.fail("type", "cannot be Pretrained in an override");
  if (type == "Kaiming") return read_kaiming(options);
  if (type == "Xavier") {
    return scaled_by_fan(options, options.get_or("gain", 1.0, kNonNegative),
                         [](const at::Tensor& w) { return (fan_in(w) + fan_out(w)) / 2; });
  }
  if (type == "Constant") {
    return [value = options.get<double>("val")](const at::Tensor& w, RandomKey) { w.fill_(value); };
  }
  const bool uniform = type == "Uniform";
  double low = 0;
  double high = 1;
  if (type != "Normal") {
    low = options.get_or("a", uniform ? 0.0 : -2.0);
    high = options.get_or("b", uniform ? 1.0 : 2.0, {.low = low});
  }
  if (uniform) return [=](const at::Tensor& w, RandomKey key) { fill_uniform(w, low, high, key); };
  const double mean = options.get_or("mean", 0.0);
  const double std = options.get_or("std", 1.0, kPositive);
  if (type == "Normal") {
    return [=](const at::Tensor& w, RandomKey key) { fill_normal(w, mean, std, key); };
  }
  return [=](const at::Tensor& w, RandomKey key) {
    fill_truncated_normal(w, mean, std, low, high, key);
  };
}

}  // namespace

InitConfig::InitConfig(const Options& component, std::string_view fallback) {
  if (component.has("init_cfg") || component.is_set_to_null("init_cfg")) {
    read(component);
  } else {
    *this = from_yaml(fallback);
  }
}

InitConfig InitConfig::from_yaml(std::string_view rules) {
  const Node component = parse_yaml_config(fmt::format("init_cfg: {}", rules), {});
  return InitConfig(Options(component));
}

void InitConfig::read(const Options& component) {
  for (const Options& options : component.one_or_many_sections("init_cfg")) {
    if (read_type(options) == "Pretrained") {
      options.inapplicable({"map_location"});
      pretrained_ = {options.get<std::string>("checkpoint"),
                     options.get_or<std::string>("prefix", ""), options.where("checkpoint")};
    } else {
      read_rules(options);
    }
  }
}

InitConfig::Rule InitConfig::read_rule(const Options& options) {
  Rule rule{.layers = {},
            .child = {},
            .where = {},
            .fill = read_fill(options),
            .bias = options.get_or("bias", 0.0)};
  if (const auto prior = options.find<double>("bias_prob", {1e-12, 1 - 1e-12})) {
    rule.bias = std::log(*prior / (1 - *prior));
  }
  return rule;
}

void InitConfig::read_rules(const Options& options) {
  const Rule general = read_rule(options);
  const auto layers = options.one_or_many<std::string>("layer");
  for (const std::string& name : layers) {
    if (layer_kinds().contains(name)) continue;
    options.fail("layer",
                 fmt::format("cannot be '{}'\n{}", name, suggest(name, layer_kinds().names())));
  }
  rules_.emplace_back(general).layers = layers;

  const std::vector<Options> overrides = options.one_or_many_sections("override");
  if (layers.empty() && overrides.empty()) options.fail_missing("layer");
  for (const Options& special : overrides) {
    Rule& rule = rules_.emplace_back(special.has("type") ? read_rule(special) : general);
    rule.child = special.get<std::string>("name");
    rule.where = special.where("name");
  }
}

std::vector<Layer*> InitConfig::layers_of(const Rule& rule, const Layer& component) {
  if (rule.child.empty()) {
    std::vector<Layer*> layers = component.descendants();
    std::erase_if(layers, [&](const Layer* layer) {
      return std::ranges::none_of(
          rule.layers, [&](const std::string& kind) { return layer_kinds().at(kind)(*layer); });
    });
    return layers;
  }
  const auto children = component.named_children();
  const auto* child = children.find(rule.child);
  if (!child) {
    throw InputError("{}: {} has no part named '{}'\n{}", rule.where, component.path(), rule.child,
                     suggest(rule.child, children.keys()));
  }
  auto& root = dynamic_cast<Layer&>(**child);
  std::vector<Layer*> layers = root.descendants();
  layers.push_back(&root);
  return layers;
}

void InitConfig::apply(Layer& component, const InitContext& context,
                       const std::function<void()>& adjust) const {
  for (const Rule& rule : rules_) {
    for (const Layer* layer : layers_of(rule, component)) {
      const auto parameters = layer->named_parameters(/*recurse=*/false);
      if (!parameters.contains("weight")) continue;
      rule.fill(parameters["weight"], context.key.fold("init_cfg").fold(layer->path()));
      if (const at::Tensor* bias = parameters.find("bias")) bias->fill_(rule.bias);
    }
  }
  component.Layer::initialize(context);
  if (adjust) adjust();
  if (pretrained_) context.load(component.weights(), *pretrained_);
}

}  // namespace keel
