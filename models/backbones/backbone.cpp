#include "models/backbones/backbone.h"

#include <array>

#include "models/nn/batch_norm.h"
#include "models/nn/init_config.h"

namespace keel {

std::string_view scope_of(Toolbox toolbox) {
  constexpr std::array kScopes{"mmpretrain", "mmdet", "mmseg", "mmaction"};
  return kScopes.at(static_cast<std::size_t>(toolbox));
}

std::vector<bool> read_flags(const Options& options, std::string_view key, std::size_t stages,
                             std::optional<bool> fallback) {
  const Node* node = options.take(key);
  std::vector<bool> flags;
  if (!node && fallback) flags.resize(stages, *fallback);
  const auto* list = node ? node->get_if<Node::List>() : nullptr;
  for (std::size_t i = 0; list && list->size() == stages && i < stages; ++i) {
    if (const bool* flag = (*list)[i].get_if<bool>()) flags.push_back(*flag);
  }
  if (flags.size() == stages) return flags;
  options.fail(key, fmt::format("needs true or false for each of the {} stages", stages));
}

void read_backbone_basics(const Options& options, const Backbone::Context& context,
                          InitConfig& init) {
  if (options.get_or("in_channels", context.in_channels) != context.in_channels) {
    options.fail("in_channels",
                 fmt::format("must be {}, as in the data's images", context.in_channels));
  }
  if (const auto own = read_pretrained(options)) init.set_pretrained(*own);
  if (!context.pretrained) return;
  if (const auto& own = init.pretrained()) {
    throw InputError("{}: the backbone's weights are also named at {}\nSet one of them to null.",
                     context.pretrained->where, own->where);
  }
  init.set_pretrained(*context.pretrained);
}

void keep_evaluating(const Backbone& backbone, const std::vector<Layer*>& frozen, bool norm_eval) {
  for (Layer* layer : frozen) layer->eval();
  if (!norm_eval) return;
  for (Layer* layer : backbone.descendants()) {
    if (dynamic_cast<BatchNorm*>(layer)) layer->eval();
  }
}

std::optional<WeightSource> read_pretrained(const Options& component) {
  const auto path = component.find<std::string>("pretrained");
  if (!path) return std::nullopt;
  return WeightSource{.path = *path, .where = component.where("pretrained")};
}

}  // namespace keel
