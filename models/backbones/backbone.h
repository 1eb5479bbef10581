#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/config/registry.h"
#include "runtime/model/layer.h"

namespace keel {

class InitConfig;

/// Feature maps, from the finest to the coarsest.
using Features = std::vector<at::Tensor>;

class Backbone : public Layer {
 public:
  static constexpr std::string_view kKind = "backbone";
  struct Context {
    /// The channels of the data's images.
    std::int64_t in_channels;
    /// The weights that the model's own `pretrained` names.
    std::optional<WeightSource> pretrained{};
  };

  virtual std::vector<std::int64_t> out_channels() const = 0;
  /// Throws InputError if the backbone cannot take an image of that height and width.
  virtual void check_size(at::IntArrayRef /*size*/) const {}
  virtual Features forward(const at::Tensor& images, const ForwardContext& context) const = 0;
};

/// Toolboxes that have the same backbone differ in its options, its defaults and its layers' names.
enum class Toolbox : std::uint8_t { mmpretrain, mmdet, mmseg, mmaction };

/// Registers a backbone whose constructor takes `settings` after its options and context.
template <class Network>
void add_backbone(Registry& registry, std::string_view name, auto... settings) {
  registry.add<Backbone>(name, [=](const Options& options, const Backbone::Context& context) {
    return std::make_unique<Network>(options, context, settings...);
  });
}

std::string_view scope_of(Toolbox toolbox);

/// Registers a backbone in each toolbox's scope. Its constructor is told which.
template <class Network>
void add_to_toolboxes(Registry& registry, std::string_view name,
                      std::initializer_list<Toolbox> toolboxes = {Toolbox::mmpretrain,
                                                                  Toolbox::mmdet, Toolbox::mmseg},
                      auto... settings) {
  for (const Toolbox toolbox : toolboxes)
    add_backbone<Network>(registry, fmt::format("{}.{}", scope_of(toolbox), name), toolbox,
                          settings...);
}

/// A list with true or false for each of `stages` stages. Without a `fallback`, it is required.
std::vector<bool> read_flags(const Options& options, std::string_view key, std::size_t stages,
                             std::optional<bool> fallback = {});

/// Reads the options that all backbones share: checks `in_channels`, and hands `pretrained` to
/// `init`.
void read_backbone_basics(const Options& options, const Backbone::Context& context,
                          InitConfig& init);

/// For a backbone's `train`: puts its `frozen` layers, and under `norm_eval` all its BatchNorm,
/// back into evaluation mode.
void keep_evaluating(const Backbone& backbone, const std::vector<Layer*>& frozen, bool norm_eval);

/// `pretrained`, the older way to name a file of weights.
std::optional<WeightSource> read_pretrained(const Options& component);

}  // namespace keel
