#pragma once

#include <memory>
#include <string>
#include <vector>

#include "models/nn/feature_norm.h"
#include "runtime/model/layer.h"

namespace keel {

/// A layer that takes one batch of maps and gives another.
class MapLayer : public Layer {
 public:
  virtual at::Tensor forward(const at::Tensor& maps, const ForwardContext& context) const = 0;
  /// This layer, and then `norm`. A convolution may fold the two into one.
  virtual at::Tensor forward_into(const FeatureNorm& norm, const at::Tensor& maps,
                                  const ForwardContext& context, const Epilogue& epilogue) const {
    return norm.forward(forward(maps, context), context, epilogue);
  }
};

/// A list of layers, as PyTorch's ModuleList is.
template <class Base>
class MapLayerList : public Base {
 public:
  /// The layer's name is its number, unless one is given.
  template <class Step>
  std::shared_ptr<Step> append(std::shared_ptr<Step> step, const std::string& name = {}) {
    steps_.push_back(
        this->register_module(name.empty() ? std::to_string(steps_.size()) : name, step));
    return step;
  }
  template <class Step, class... Arguments>
  std::shared_ptr<Step> emplace(Arguments&&... arguments) {
    return append(std::make_shared<Step>(std::forward<Arguments>(arguments)...));
  }

  const std::vector<std::shared_ptr<MapLayer>>& steps() const { return steps_; }

  const MapLayer& at(std::size_t number) const { return *steps_.at(number); }

 private:
  std::vector<std::shared_ptr<MapLayer>> steps_;
};

using MapLayers = MapLayerList<Layer>;

/// Layers that run one after the other. Without any, it passes its input on.
class Sequential : public MapLayerList<MapLayer> {
 public:
  at::Tensor forward(const at::Tensor& maps, const ForwardContext& context) const override {
    at::Tensor x = maps;
    for (const auto& step : steps()) x = step->forward(x, context);
    return x;
  }
};

}  // namespace keel
