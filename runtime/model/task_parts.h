// What only some tasks offer to `trainer predict` and `trainer export`. It is not public API.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "runtime/core/files.h"
#include "runtime/core/json.h"
#include "runtime/data/sample.h"

namespace keel {

struct Showing;

struct ImageIntake {
  /// Whether the pipeline gets RGB, and not BGR.
  bool is_rgb = false;
  /// What is done before the pipeline, as a config would list it.
  Json steps = Json::array();
};

/// A video whose frames are predicted one by one, and the video that shows the predictions.
class Movie {
 public:
  virtual ~Movie() = default;

  virtual std::int64_t frame_count() const = 0;
  virtual double seconds_at(std::int64_t frame) const = 0;
  /// What `Task::adopt` takes. Frames are read in order.
  virtual Fields read(std::int64_t frame) = 0;
  /// The frame with its prediction drawn on it. Several threads may call it at once.
  virtual at::Tensor paint(const Sample& sample, const Fields& prediction,
                           const Showing& showing) const = 0;

  virtual void start_writing(const fs::path& output) = 0;
  virtual void write(std::int64_t frame, const at::Tensor& painted) = 0;
  /// Until it returns, no file has the name of the output.
  virtual void finish_writing() = 0;
};

/// A part of an image, in its pixels, and what was predicted for that part alone.
struct Tile {
  std::int64_t top;
  std::int64_t left;
  std::int64_t height;
  std::int64_t width;
  Fields prediction{};
};

class TileJoiner {
 public:
  virtual ~TileJoiner() = default;

  /// Whether the whole image is to be the last tile, for what is too large for the others.
  virtual bool wants_whole_image() const = 0;
  /// The prediction for an image of that size. The tiles go row by row.
  virtual Fields join(std::span<const Tile> tiles, std::int64_t height, std::int64_t width,
                      const Showing& showing) const = 0;
};

struct ResultRequest {
  enum class Format : std::uint8_t { coco_results, coco_labels, yolo_labels };

  Format format;
  fs::path folder;
  /// The folder that the inputs' names are given from.
  fs::path root;
  /// For results: the annotations whose ids they have.
  fs::path annotations{};
  /// Whether labels that exist, which someone may have corrected, may be replaced.
  bool replaces = false;
};

/// Writes predictions in another program's format. It throws InputError.
class ResultWriter {
 public:
  virtual ~ResultWriter() = default;

  virtual void add(const Sample& sample, const Fields& prediction, const Showing& showing) = 0;
  /// Returns the file or folder that it has written.
  virtual fs::path finish() = 0;
};

}  // namespace keel
