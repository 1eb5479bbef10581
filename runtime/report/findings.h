#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "runtime/engine/hook.h"

namespace keel {

/// What one evaluation shows besides its scores: what was confused, and a few predictions.
class Findings {
 public:
  Findings(const Run& run, std::int64_t pictures);

  void add(const EvaluationBatch& position, const Fields& predictions);
  /// All ranks must call it.
  void finish(const Run& run, const Scalars& scores);

  std::int64_t step() const { return step_; }
  /// The predictions drawn as PNG files, by the names of their samples. It loads those samples
  /// again.
  Named<std::string> draw() const;
  std::string to_html(const Named<std::string>& pictures) const;

 private:
  struct Example {
    const Dataset* dataset;
    std::int64_t index;
    Fields prediction;
  };

  std::string name_of(std::int64_t label) const;
  Table tally() const;
  std::string matrix() const;

  std::unique_ptr<Task> task_;
  std::int64_t step_;
  std::int64_t pictures_;
  std::vector<Example> examples_;
  Confusions confusions_;
  Scalars scores_;
  std::vector<Table> tables_;
};

}  // namespace keel
