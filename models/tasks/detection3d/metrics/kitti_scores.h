// The scoring of KITTI's object benchmark.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "models/tasks/detection3d/data/frame.h"

namespace keel::detection3d {

/// Where boxes are compared: in the image, in the bird's-eye view, or in 3D.
enum class View : std::uint8_t { image, above, space };

/// The limits that an object must meet to count at one difficulty.
struct Difficulty {
  const char* name;
  /// The height in pixels that the 2D box must exceed.
  double height;
  double occlusion;
  double truncation;
};

inline constexpr std::array<Difficulty, 3> kDifficulties{
    {{"easy", 40, 0, 0.15}, {"moderate", 25, 1, 0.3}, {"hard", 25, 2, 0.5}}};

/// One frame's labels and detections, with the overlap of every pair.
class Comparison {
 public:
  Comparison(std::span<const Label> objects, std::span<const Label> detections);

  double overlap(std::size_t object, std::size_t detection, View view) const {
    return overlaps_[(object * detections_.size() + detection) * 3 +
                     static_cast<std::size_t>(view)];
  }

  std::span<const Label> objects() const { return objects_; }
  std::span<const Label> detections() const { return detections_; }

 private:
  std::span<const Label> objects_;
  std::span<const Label> detections_;
  std::vector<double> overlaps_;
};

struct Question {
  std::string class_name;
  View view;
  /// The IoU that a match must exceed.
  double overlap;
  Difficulty difficulty;
};

/// AP11 and AP40 in percent: means over 11 and 40 recall levels. Both are NaN if no object counts.
using Averages = std::array<double, 2>;

struct Answer {
  Averages precision;
  /// Average orientation similarity: like `precision`, but a match counts for less the more its
  /// `alpha` is off.
  Averages orientation;
};

Answer average_precision(std::span<const Comparison> frames, const Question& question);

}  // namespace keel::detection3d
