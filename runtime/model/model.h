#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "runtime/config/registry.h"
#include "runtime/data/dataset.h"
#include "runtime/model/deployment.h"
#include "runtime/model/foreign_norms.h"
#include "runtime/model/layer.h"
#include "runtime/model/task.h"

namespace keel {

struct Predictions {
  /// The fields that the task's metrics read. Each has one row per sample.
  Fields fields;
  /// The batch's mean losses, where they come at little cost. They become validation metrics.
  Fields losses{};
};

/// The context in which `Model::check_data` is called.
struct DataCheck {
  /// What messages call the dataset: "train_dataloader".
  std::string_view key;
  bool is_training;
  /// Whether files may be decoded, and on how many threads. A resumed run decodes none.
  bool decode;
  int threads;
  Log& log;
};

/// What the random choices of `Model::augment_batch` come from.
struct BatchDraw {
  /// The micro-batch's own key.
  RandomKey key;
  /// A key that all micro-batches of the run have, for a choice that several steps or ranks share.
  RandomKey run_key;
  std::int64_t step;
};

/// A whole network with its losses: what the `model` section names.
class Model : public Layer {
 public:
  static constexpr std::string_view kKind = "model";
  struct Context {
    const Registry& registry;
    const DataInfo& data;
    /// The top-level `data_preprocessor` section, used if the model's has none.
    Options data_preprocessor;
  };

  /// Gives a training sample what its loss needs beyond its annotations. Loader threads call it
  /// concurrently, and it may throw what a transform may.
  virtual void add_targets(Sample& /*sample*/) const {}
  /// For the memory guard: halves what a training sample takes, and returns the setting that would
  /// hold every sample to that size. Nothing if there is no such setting.
  virtual std::string halve(Sample& /*sample*/) const { return {}; }
  /// Stacks samples into a batch on the host. Loader threads call it concurrently.
  virtual Fields collate(std::span<const Sample> samples) const = 0;
  /// Applies batch augmentations, such as Mixup, to a training batch. Loader threads call it
  /// concurrently.
  virtual void augment_batch(Fields& /*batch*/, const BatchDraw& /*draw*/) const {}
  /// Under `runtime.cuda_graph`: pads a training batch further, so that its shapes recur.
  virtual void pad_for_graphs(Fields& /*batch*/) const {}

  /// The means of the entries whose names contain "loss" are summed and trained on. The rest are
  /// only logged. Every batch must have the same entries, even one with nothing to learn from. They
  /// may change only at a `Switch` that a hook has declared.
  virtual Fields loss(const Fields& batch, const ForwardContext& context) = 0;
  virtual Predictions predict(const Fields& batch, const ForwardContext& context) = 0;
  /// Runs only the network, from a batch to its outputs before any loss or post-processing. Every
  /// built-in model overrides it, and this base class throws InputError.
  virtual Fields raw_outputs(const Fields& batch, const ForwardContext& context) const;
  /// Not public API. What the model computes in an ONNX file. This base throws InputError.
  virtual Deployment deployment(const DeploymentOptions& options) const;
  /// The names in `Predictions::losses`.
  virtual std::vector<std::string> validation_losses() const { return {}; }

  virtual std::int64_t class_count() const = 0;
  /// The names of its outputs, if they are not the data's classes, such as a dictionary's symbols.
  virtual std::vector<std::string> output_names() const { return {}; }
  /// Before the first step: throws InputError for annotations that this model cannot use, where it
  /// takes more than `class_count` to tell.
  virtual void check_data(const Dataset& /*dataset*/, const DataCheck& /*check*/) const {}

  virtual std::unique_ptr<Task> task(const DataInfo& data) const {
    return std::make_unique<Task>(data);
  }
  /// Settings, by their paths in the config, that build the same model without the files that its
  /// config names. Checkpoints keep them, for predicting.
  virtual Json inlined_settings() const { return Json::object(); }

  /// Not public API. Set once the model is built.
  std::vector<ForeignNorm> foreign_norms;
};

/// Builds a config's model, on its device and in its layout. The weights of its Layers are zeros.
/// Other modules keep what their constructors drew from `key`.
std::unique_ptr<Model> build_model(const Options& config, const Registry& registry,
                                   const DataInfo& data, const Compute& compute,
                                   RandomKey key = RandomKey());

/// How stored weights are fitted to a model that was built for `data`.
WeightFitting fitting_of(const Model& model, const DataInfo& data);

/// Gives the weights their starting values, which depend on the key alone.
void initialize_model(Model& model, const InitContext& context);

/// One micro-batch's forward pass in training.
struct LossPass {
  at::Tensor total;
  /// `loss` first, which is the total, then the model's other entries, each as one number on the
  /// device.
  Fields values;
};
LossPass forward_loss(Model& model, const Fields& batch, const ForwardContext& context);

/// One batch's forward pass in evaluation, with the results on the host.
Predictions forward_predict(Model& model, const Fields& batch, const ForwardContext& context);

}  // namespace keel
