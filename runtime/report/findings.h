#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "runtime/engine/hook.h"

namespace keel {

/// A sample's prediction and its annotations, as PNG files. The second may be empty.
struct Drawing {
  std::string sample;
  std::string prediction;
  std::string labels{};
};

/// What one evaluation shows besides its scores: how each class fares, and the worst predictions.
class Findings {
 public:
  Findings(const Run& run, std::int64_t pictures);

  void add(const EvaluationBatch& position, const Fields& predictions);
  /// All ranks must call it.
  void finish(const Run& run, const Scalars& scores);

  std::int64_t step() const { return step_; }
  /// The score threshold with the best F1, for each class that has one.
  Scalars thresholds() const;
  /// It loads those samples again.
  std::vector<Drawing> draw() const;
  std::string to_html(const std::vector<Drawing>& drawings) const;

 private:
  struct Example {
    /// The higher, the sooner it is shown.
    double rank;
    std::int64_t index;
    Fields prediction{};
  };

  void keep_first(std::vector<Example>& examples) const;
  void gather_examples(ProcessGroup& group);

  std::unique_ptr<Task> task_;
  std::int64_t step_;
  std::int64_t pictures_;
  const Dataset* dataset_ = nullptr;
  std::vector<Example> examples_;
  /// False if the task cannot tell how wrong a prediction is.
  bool has_the_worst_ = true;
  Review review_;
  Scalars scores_;
  std::vector<Table> tables_;
};

}  // namespace keel
