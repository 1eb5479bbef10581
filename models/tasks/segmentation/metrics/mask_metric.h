#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "models/tasks/segmentation/data/masked_images.h"
#include "models/tasks/segmentation/metrics/prediction_folder.h"
#include "runtime/engine/metric.h"

namespace keel::segmentation {

/// A metric that reduces each image to a few integers, and keeps only their sums. So its memory is
/// fixed, and its scores do not depend on the order of the images or on which rank saw them. This
/// base feeds it from a model or a folder, and saves the predictions.
class MaskMetric : public Metric {
 public:
  std::vector<std::string> names() const final;
  void clear() final { sums_.assign(sums_.size(), 0); }
  void process(const Batch& batch, const Fields& predictions) final;
  void process_saved(const SavedPrediction& saved) final;
  Scalars compute(ProcessGroup& group) final;
  Scalars score_file(const fs::path& predictions) final;

 protected:
  using Counts = std::vector<std::int64_t>;

  MaskMetric(const Options& options, const Context& context, std::int64_t class_count,
             std::int64_t counts_per_image);

  std::int64_t class_count() const { return class_count_; }
  bool is_scored(std::int64_t label) const { return label < class_count_ && label != ignored_; }
  bool is_black_and_white(const MaskCoding& coding) const {
    return coding.binarize() && class_count_ == 2;
  }

  /// The batch's guesses, [N, H, W]: a byte for each pixel, whose meaning is up to the subclass.
  virtual at::Tensor guesses(const Fields& predictions) const = 0;
  /// Convert a guess to the values in its file, and back. `decode` may throw InputError and, like
  /// `count`, may be called concurrently.
  virtual at::Tensor encode(const at::Tensor& guess, const MaskCoding& coding) const = 0;
  virtual at::Tensor decode(const StoredMask& file, const at::Tensor& truth,
                            const MaskCoding& coding) const = 0;

  /// One image's counts, from two [H, W] maps whose rows are contiguous.
  virtual Counts count(const at::Tensor& truth, const at::Tensor& guess) const = 0;
  /// The scores, named without the prefix. A score that the sums leave undefined is NaN.
  virtual Scalars summarize(const Counts& sums) const = 0;
  virtual void describe(const Counts& /*sums*/, Log& /*log*/) const {}

 private:
  void check_output(const Options& options) const;
  void check_pipeline() const;
  void check_sizes(const std::string& image, std::optional<Size> truth, Size original) const;
  /// `guess_for` makes the guess from the file, given the truth.
  Counts count_file(const StoredMask& file, const std::string& name, const MaskRecord& record,
                    const std::function<at::Tensor(const at::Tensor&)>& guess_for) const;
  void add(const Counts& counts);
  Scalars scores() const;

  Log& log_;
  const Dataset& dataset_;
  std::string place_;
  std::string prefix_;
  std::int64_t class_count_;
  std::int64_t ignored_;
  bool format_only_;
  std::optional<PredictionFolder> output_;
  Counts sums_;
};

/// Calls `visit(label, guessed, length)` for each run of pixels along a row in which neither map
/// changes. That is several times faster than a call for each pixel.
void for_each_run(const at::Tensor& truth, const at::Tensor& guess, const auto& visit) {
  const std::int64_t width = truth.size(1);
  for (std::int64_t row = 0; row < truth.size(0); ++row) {
    const auto* labels = truth.const_data_ptr<std::uint8_t>() + row * truth.stride(0);
    const auto* guessed = guess.const_data_ptr<std::uint8_t>() + row * guess.stride(0);
    for (std::int64_t begin = 0, end = 0; begin < width; begin = end) {
      while (end < width && labels[end] == labels[begin] && guessed[end] == guessed[begin]) ++end;
      visit(labels[begin], guessed[begin], end - begin);
    }
  }
}

/// [H, W] uint8: `convert(value)` for each of the file's values.
at::Tensor convert_values(const StoredMask& file,
                          const std::function<std::int64_t(std::int64_t)>& convert);

}  // namespace keel::segmentation
