#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "runtime/config/overrides.h"
#include "runtime/data/transform.h"
#include "runtime/model/model.h"

namespace keel {

/// A checkpoint's model and the pipeline of its validation, for inputs without annotations.
class Inference {
 public:
  /// Reads no file but the checkpoint's.
  Inference(const fs::path& checkpoint, const std::vector<Override>& overrides,
            const Registry& registry, Log& log);
  /// For weights that come without a config: a file, a URL, or a checkpoint under another config.
  Inference(Node config, const std::string& weights, const Registry& registry, Log& log);

  const Task& task() const { return *task_; }
  const Classes& classes() const { return data_.classes; }

  /// Runs a sample that the task has opened through the pipeline, and returns its prediction. It is
  /// thread-safe.
  Fields predict(Sample& sample) const;

 private:
  /// Checks `config_`, and gets the device ready.
  Options open(const Registry& registry, Log& log);
  void prepare_inputs(const Options& config, const Registry& registry, Log& log);

  DataInfo data_;
  Node config_;
  Compute compute_;
  std::unique_ptr<Model> model_;
  std::unique_ptr<Task> task_;
  std::optional<Pipeline> pipeline_;
  mutable std::mutex forward_;
};

}  // namespace keel
