#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <torch/nn/module.h>

#include "runtime/core/log.h"
#include "runtime/core/random.h"
#include "runtime/core/tensors.h"
#include "runtime/device/compute.h"
#include "runtime/dist/process_group.h"
#include "runtime/weights/source.h"

namespace keel {

class Layer;
class StatisticsLedger;

/// Sees each layer's output, and returns what is used in its place. Ordinary passes have none.
class LayerObserver {
 public:
  virtual ~LayerObserver() = default;
  virtual at::Tensor observe(const Layer& layer, const at::Tensor& output) = 0;
};

/// What a forward pass may use besides its input and weights. Its `compute`, `key`, `step` and
/// `output` are public API.
struct ForwardContext {
  Compute compute{};
  /// The micro-batch's key. Forward never draws from ATen's global generator.
  RandomKey key{};
  /// The step being computed, or the last one done during evaluation.
  std::int64_t step = 0;
  ProcessGroup* group = nullptr;
  /// Takes batch statistics, since forward must not change the model. Null discards them.
  StatisticsLedger* statistics = nullptr;
  LayerObserver* observer = nullptr;
  /// The batch only keeps this rank in step with the others, and must add nothing to collectives.
  bool is_filler = false;
  /// Activation checkpointing is on: see recompute.h.
  bool recomputes = false;

  /// For a part with upstream's `with_cp`.
  ForwardContext recomputing_if(bool wanted) const {
    ForwardContext own = *this;
    own.recomputes = recomputes || wanted;
    return own;
  }

  /// Layers return their output through this, so that a fault can be traced to one of them.
  at::Tensor output(const Layer& layer, at::Tensor tensor) const {
    return observer ? observer->observe(layer, tensor) : std::move(tensor);
  }
};

struct InitContext {
  RandomKey key;
  Log& log;
  WeightFitting fitting{};
  /// If it is false, weights that would have to be downloaded are left out.
  bool may_download = true;
  /// The tensors that `load_from` will fill afterwards. Weights for none but these are not read.
  std::vector<at::Tensor> replaced{};

  /// Loads starting weights into some of the model's tensors.
  void load(const TensorMap& target, const WeightSource& source, Match match = Match::most) const;
};

/// A part of a model. Its parameters and children have upstream's names.
class Layer : public torch::nn::Module {
 public:
  /// "backbone.layer1.0.conv1", once the model is built.
  const std::string& path() const { return path_; }
  void set_path(std::string path) { path_ = std::move(path); }

  /// Constructs a child.
  template <class Child, class... Arguments>
  std::shared_ptr<Child> add(const std::string& name, Arguments&&... arguments) {
    return register_module(name, std::make_shared<Child>(std::forward<Arguments>(arguments)...));
  }
  /// Takes over a child that a registry built.
  template <class Child>
  std::shared_ptr<Child> adopt(const std::string& name, std::unique_ptr<Child> child) {
    return register_module(name, std::shared_ptr<Child>(std::move(child)));
  }

  /// Gives this layer's own parameters and buffers their starting values: the values from its
  /// constructor are lost. A layer that has parameters or buffers must override it.
  virtual void reset(RandomKey key);
  /// Applies `init_cfg`, after every layer is reset. This default visits the children.
  virtual void initialize(const InitContext& context);

  /// This layer's own weights that are resized when a file has them in another shape.
  virtual std::vector<ResizableWeight> resizable_weights() const { return {}; }

  /// Every layer below this one, parents first.
  std::vector<Layer*> descendants() const;
  /// The parameters and buffers from here down, by their names relative to this layer.
  TensorMap weights() const;
  void freeze() const;

  /// Set on a layer whose outputs are classes, so that its weights are loaded by their names.
  std::optional<ClassRows> class_rows;

 private:
  std::string path_;
};

/// The buffers that a normalisation layer averages batch statistics into.
struct RunningStatistics {
  at::Tensor mean;
  at::Tensor variance;
  at::Tensor updates;
  double momentum;
};

/// A normalisation layer, as `paramwise_cfg` means it.
class Norm : public Layer {
 public:
  virtual std::optional<RunningStatistics> running_statistics() const { return std::nullopt; }
  /// Whether it takes its statistics over all ranks.
  virtual bool is_synchronized() const { return false; }
};

/// A generator for ATen's random operators on the CPU that draws from `key` alone.
at::Generator make_generator(RandomKey key);

}  // namespace keel
