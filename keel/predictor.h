#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "keel/config.h"
#include "keel/environment.h"
#include "runtime/core/tensors.h"

namespace keel {

struct PredictOptions {
  /// The summary and the picture leave out detections with a lower score.
  double min_score = 0.3;
  bool draws = false;
  /// A file with each class's own least score, or "best" for those of the checkpoint's validation.
  std::string thresholds{};
  /// The most inputs in a batch. With 0, their size and the device decide.
  std::int64_t batch_size = 0;
  /// If it is positive, a detector or segmentor sees a larger image in square tiles of that side,
  /// of which neighbours share at least `tile_overlap`.
  std::int64_t tile_size = 0;
  double tile_overlap = 0.2;
};

struct Prediction {
  /// The input's row of each field that the model predicts, on the host.
  Fields fields;
  /// The prediction in readable form. docs/predicting.md lists each task's keys.
  Json summary;
  /// PNG files: the input with the prediction drawn on it, if that was asked for, and from a
  /// segmentor the label of each pixel.
  std::string picture{};
  std::string label_image{};
};

/// A trained model, with the pipeline that it was validated with. It is thread-safe, changes
/// nothing that is process-wide, and throws the five kinds of `Error`.
class Predictor {
 public:
  /// If `checkpoint` is a work folder, its newest checkpoint is used. `config` may be an empty
  /// Config on which settings were `set`, such as `runtime.device`, which defaults to `auto`
  /// whatever it was in training. One from a file or from YAML takes the place of the checkpoint's,
  /// and `checkpoint` may then be any file or URL of weights.
  explicit Predictor(const std::filesystem::path& checkpoint, Environment environment = {},
                     const Config& config = {});
  Predictor(Predictor&&) noexcept;
  Predictor& operator=(Predictor&&) noexcept;
  ~Predictor();

  /// Predicts on a file: an image, a video or a scan.
  Prediction predict(const std::filesystem::path& input, const PredictOptions& options = {}) const;
  /// Predicts on a sample's fields as its dataset would give them, without annotations. An image is
  /// `img`: [height, width, channels] uint8, in BGR order.
  Prediction predict(Fields input, const PredictOptions& options = {}) const;
  /// Predicts on many files, in batches and on all of ATen's threads. `take` gets each one's place
  /// and prediction, in order and on this thread. The first file that fails ends it.
  void predict_all(const std::vector<std::string>& inputs, const PredictOptions& options,
                   const std::function<void(std::size_t, Prediction)>& take) const;

  /// The inputs in a folder, at any depth, that `predict` accepts.
  std::vector<std::string> find_inputs(const std::filesystem::path& folder) const;
  /// Empty if the data only numbered its classes.
  const std::vector<std::string>& class_names() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace keel
