// Predicts on any number of inputs, in batches, on all compute threads and in bounded memory.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "runtime/commands/inference.h"

namespace keel {

struct StreamOptions {
  Showing showing{};
  /// The most inputs in a batch. With 0, their size and the device decide.
  std::int64_t batch_size = 0;
  /// If it is positive, an image with a longer side is predicted in square tiles of that side.
  std::int64_t tile_size = 0;
  /// The least share of a tile that its neighbour has too.
  double tile_overlap = 0.2;
};

/// One input on its way.
struct Predicted {
  std::int64_t number = 0;
  Sample sample{};
  Fields fields{};
  /// Why there is no prediction.
  std::optional<InputError> error{};
  /// For `StreamStages::finish` to fill.
  Json summary{};
  std::string picture{};
  std::string label_image{};
  at::Tensor painted{};
};

/// An InputError in either of the first two is that of one input, and the stream goes on.
struct StreamStages {
  /// Makes the sample of the input with that number. Several threads call it at once.
  std::function<Sample(std::int64_t)> open;
  /// Works on a prediction. Several threads call it at once.
  std::function<void(Predicted&)> finish;
  /// Gets every input in order, on the caller's thread.
  std::function<void(Predicted&)> deliver;
  /// Whether `open` must be called in order, and by one thread at a time.
  bool opens_in_order = false;
};

/// Only inputs of one size share a batch, so no prediction depends on the other inputs.
void predict_stream(const Inference& inference, std::int64_t count, const StreamOptions& options,
                    const StreamStages& stages);

/// The usual `finish`: the summary, the label image and, if it `draws`, the picture.
void describe_prediction(const Task& task, const Showing& showing, bool draws, Predicted& input);

/// Where tiles of `size` start along a `side`. They are spread evenly, and the last ends with it.
std::vector<std::int64_t> tile_starts(std::int64_t side, std::int64_t size, double overlap);

}  // namespace keel
