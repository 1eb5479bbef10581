#pragma once

#include "models/image/decode.h"
#include "models/image/picture.h"
#include "runtime/model/task.h"

namespace keel {

/// The task of a model that is given one image.
class ImageTask : public Task {
 public:
  explicit ImageTask(const DataInfo& data);

  std::vector<Options> prepare(const Options& dataset, std::vector<Options> steps) override;
  std::vector<std::string_view> augmentations() const override;
  std::vector<std::string> find_inputs(const fs::path& folder) const final;
  Sample open(const fs::path& input) const final;
  Sample adopt(Fields input) const override;

  std::string draw(const Sample& sample, const Fields& prediction,
                   const Showing& showing) const final {
    return paint(sample, prediction, showing).to_png();
  }
  virtual Picture paint(const Sample& sample, const Fields& prediction,
                        const Showing& showing) const = 0;

 protected:
  /// Whether the model was trained on images that are files.
  bool reads_files() const { return reads_files_; }
  /// The sample's image as it was before the pipeline, to draw predictions on.
  Picture canvas(const Sample& sample, const Showing& showing) const;

 private:
  DecodeOptions decoding_;
  bool reads_files_ = false;
};

/// The label, class name and score of one image, clip or detection, as JSON.
Json describe_class(const Task& task, std::int64_t label, float score);
/// The best class of `scores` [classes], and the best five.
Json describe_ranking(const Task& task, const at::Tensor& scores);
/// Adds `scores` [classes] for a sample of the class `label` to `review`. Returns how far the score
/// of that class is from 1.
double review_ranking(const at::Tensor& scores, std::int64_t label, Review& review);

/// The `img` of a host program's sample, contiguous. Throws InputError unless it is [height, width,
/// channels] uint8.
at::Tensor checked_image(const Fields& fields);

}  // namespace keel
