#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/core/files.h"
#include "runtime/core/table.h"
#include "runtime/model/model.h"

namespace keel {

struct SavedPrediction;

/// Scores predictions as they stream past.
class Metric {
 public:
  static constexpr std::string_view kKind = "metric";
  struct Context {
    const Classes& classes;
    Log& log;
    /// The data that is scored. It outlives the metric. It may be null only for `score_file`.
    const Dataset* dataset = nullptr;
    /// For a metric that is made of others.
    const Registry* registry = nullptr;
  };

  virtual ~Metric() = default;

  /// The names of the scores that `compute` returns. `save_best: auto` takes the first.
  virtual std::vector<std::string> names() const = 0;
  virtual void clear() = 0;
  /// The predictions are on the host.
  virtual void process(const Batch& batch, const Fields& predictions) = 0;
  /// Combines what every rank has seen. All ranks call it, and get the same values.
  virtual Scalars compute(ProcessGroup& group) = 0;

  /// Scores predictions that were saved in the task's usual format.
  virtual Scalars score_file(const fs::path& predictions) {
    throw InputError("{}: the config's metric cannot score a file\nUse `trainer test`.",
                     predictions.string());
  }

  /// Not public API. Like `process`, for a line that `trainer predict` wrote.
  virtual void process_saved(const SavedPrediction& /*saved*/) {
    throw InputError(
        "the config's metric cannot score what `trainer predict` wrote\nUse `trainer test`.");
  }

  /// The tables that the metric has shown since the last call.
  virtual std::vector<Table> take_tables() { return std::exchange(tables_, {}); }

 protected:
  /// For details such as the scores of each class, which go to the log and to the report.
  void show(Table table, Log& log) const {
    log.info("{}", table.text());
    tables_.push_back(std::move(table));
  }

 private:
  mutable std::vector<Table> tables_;
};

/// What a metric's names start with: its `prefix` and a slash, or nothing.
inline std::string read_metric_prefix(const Options& options, std::string_view fallback) {
  const std::string prefix = options.get_or("prefix", std::string(fallback));
  return prefix.empty() ? prefix : prefix + "/";
}

}  // namespace keel
