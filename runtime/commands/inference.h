#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "runtime/config/overrides.h"
#include "runtime/data/transform.h"
#include "runtime/model/fixed_weights.h"
#include "runtime/model/model.h"

namespace keel {

/// A checkpoint's model and the pipeline of its validation, for inputs without annotations. It is
/// thread-safe.
class Inference {
 public:
  /// Reads no file but the checkpoint's.
  Inference(const fs::path& checkpoint, const std::vector<Override>& overrides,
            const Registry& registry, Log& log);
  /// For weights that come without a config: a file, a URL, or a checkpoint under another config.
  Inference(Node config, const std::string& weights, const Registry& registry, Log& log);

  const Model& model() const { return *model_; }
  const Task& task() const { return *task_; }
  const Classes& classes() const { return data_.classes; }
  const Node& config() const { return config_; }
  const Compute& compute() const { return compute_; }
  /// The steps of the pipeline, as a config would list them.
  const Json& steps() const { return steps_; }

  /// Each class's least score, as `read_thresholds` gives them, or none for an empty `choice`.
  std::vector<double> thresholds(const std::string& choice, double fallback) const;

  /// Runs a sample that the task has opened through the pipeline.
  void prepare(Sample& sample) const;
  /// The prediction for each of those prepared samples, which make one batch.
  std::vector<Fields> predict(std::span<const Sample> samples) const;

 private:
  /// Checks `config_`, and gets the device ready.
  Options open(const Registry& registry, Log& log);
  void prepare_inputs(const Options& config, const Registry& registry, Log& log);

  /// The checkpoint's folder, or the file of weights.
  fs::path source_;
  DataInfo data_;
  Node config_;
  Compute compute_;
  std::unique_ptr<Model> model_;
  std::unique_ptr<Task> task_;
  Json steps_ = Json::array();
  std::optional<Pipeline> pipeline_;
  mutable std::mutex forward_;
  mutable FixedWeights fixed_;
};

}  // namespace keel
