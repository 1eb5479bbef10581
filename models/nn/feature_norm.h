#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "models/ops/activation.h"
#include "runtime/config/options.h"
#include "runtime/model/layer.h"

namespace keel {

/// A `norm_cfg`.
struct NormConfig {
  enum class Kind : std::uint8_t { batch, group, layer };

  double eps = 1e-5;
  double momentum = 0.1;
  bool requires_grad = true;
  bool synchronized = false;
  Kind kind = Kind::batch;
  std::int64_t groups = 1;
  /// Where `num_groups` is set, for messages.
  std::string where{};

  static NormConfig read(const Options& options);
  /// Reads the `norm_cfg` of a layer that takes only BatchNorm.
  static NormConfig read_batch_norm(const Options& options);
  /// What MMCV names such a layer: "bn", "gn" or "ln".
  std::string abbreviation() const;
};

/// The `norm_cfg` of a component that takes only LayerNorm. `default_eps` applies if it has none.
NormConfig read_layer_norm(const Options& component, double default_eps);

/// A component's `act_cfg`. One that is set to null means no activation.
Activation read_activation(const Options& component, Activation fallback);

/// What follows a normalisation, so that one kernel can do it all.
struct Epilogue {
  at::Tensor residual{};
  Activation activation = Activation::none;
};

/// A normalisation of [N, C, H, W] maps, with a weight and a bias for each channel.
class FeatureNorm : public Norm {
 public:
  static std::unique_ptr<FeatureNorm> make(std::int64_t channels, const NormConfig& config);

  void reset(RandomKey key) override;
  virtual at::Tensor forward(const at::Tensor& maps, const ForwardContext& context,
                             const Epilogue& epilogue) const = 0;

  double eps() const { return eps_; }
  const at::Tensor& weight() const { return weight_; }
  const at::Tensor& bias() const { return bias_; }

 protected:
  FeatureNorm(std::int64_t channels, const NormConfig& config);

 private:
  double eps_;
  at::Tensor weight_;
  at::Tensor bias_;
};

/// GroupNorm: Wu and He, 2018, "Group Normalization".
class GroupNorm final : public FeatureNorm {
 public:
  GroupNorm(std::int64_t channels, const NormConfig& config);

  at::Tensor forward(const at::Tensor& maps, const ForwardContext& context,
                     const Epilogue& epilogue) const override;

 private:
  std::int64_t groups_;
};

/// LayerNorm over the channels of each pixel or token: Ba, Kiros and Hinton, 2016, "Layer
/// Normalization".
class LayerNorm final : public FeatureNorm {
 public:
  LayerNorm(std::int64_t channels, const NormConfig& config) : FeatureNorm(channels, config) {}
  LayerNorm(std::int64_t channels, double eps) : FeatureNorm(channels, {.eps = eps}) {}

  /// Normalises the last dimension. The result has the weights' precision.
  at::Tensor forward(const at::Tensor& tokens, const ForwardContext& context) const;
  /// The same in the activations' precision, for a result that only matrix products read.
  at::Tensor forward_for_products(const at::Tensor& tokens, const ForwardContext& context) const;
  at::Tensor forward(const at::Tensor& maps, const ForwardContext& context,
                     const Epilogue& epilogue) const override;

 private:
  at::Tensor normalize(const at::Tensor& tokens, c10::ScalarType dtype,
                       const Compute& compute) const;
};

}  // namespace keel
