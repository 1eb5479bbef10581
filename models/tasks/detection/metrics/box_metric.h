#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models/tasks/detection/metrics/ground_truth.h"
#include "runtime/engine/metric.h"

namespace keel::detection {

/// A metric that needs all of a dataset's detections at once. This base collects them, from a model
/// or a file, in an order that does not depend on the ranks or the batches.
class BoxMetric : public Metric {
 public:
  void clear() final;
  void process(const Batch& batch, const Fields& predictions) final;
  void process_saved(const SavedPrediction& saved) final;

 protected:
  /// What becomes of the masks that a model predicts.
  enum class MaskUse : std::uint8_t { dropped, kept, scored };

  /// Without `annotations`, the ground truth is the dataset's.
  BoxMetric(const Options& options, const Context& context, std::string_view default_prefix,
            const std::optional<std::string>& annotations = {}, MaskUse masks = MaskUse::dropped);

  const GroundTruth& truth() const { return truth_; }
  Log& log() const { return log_; }
  /// `name` with the metric's `prefix` in front.
  std::string full_name(std::string_view name) const;
  /// The detections of all ranks, sorted by image. Every rank must call this.
  std::vector<Detection> gather(ProcessGroup& group) const;

 private:
  Log& log_;
  std::string prefix_;
  MaskUse mask_use_;
  GroundTruth truth_;
  std::vector<bool> seen_;
  std::vector<Detection> detections_;
};

}  // namespace keel::detection
