#pragma once

#include <span>
#include <string>
#include <vector>

#include "models/text/record.h"
#include "runtime/engine/metric.h"

namespace keel::text {

/// A metric that adds each image to a few sums, so its memory does not grow with the dataset.
class TextMetric : public Metric {
 public:
  std::vector<std::string> names() const final;
  void clear() final { sums_.assign(sum_count(), 0); }
  void process(const Batch& batch, const Fields& predictions) final;
  void process_saved(const SavedPrediction& saved) final;
  Scalars compute(ProcessGroup& group) final;
  /// Scores a JSON list with an object for each image: its `img_path`, and its `text`, or its
  /// `polygons` and their `scores`.
  Scalars score_file(const fs::path& predictions) final;

 protected:
  TextMetric(const Options& options, const Context& context, const std::string& default_prefix);

  virtual std::size_t sum_count() const = 0;
  /// What was predicted for one image of a batch.
  virtual std::vector<Region> found_in(const Fields& predictions, std::int64_t image) const = 0;
  virtual void add(const TextImage& truth, const TextImage& found,
                   std::span<double> sums) const = 0;
  virtual Scalars conclude(std::span<const double> sums) const = 0;

 private:
  Scalars scores(std::span<const double> sums) const;

  std::string prefix_;
  const Dataset* dataset_;
  std::vector<double> sums_;
};

}  // namespace keel::text
