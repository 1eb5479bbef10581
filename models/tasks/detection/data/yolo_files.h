// The files of a dataset in YOLO's format. The readers throw InputError with the file and the line.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "models/tasks/detection/data/record.h"
#include "runtime/config/node.h"
#include "runtime/core/files.h"

namespace keel::detection {

/// The YAML file that describes a dataset, or a file with the name of a class on each line. Nothing
/// in it is run, not even its `download`.
class YoloDescription {
 public:
  explicit YoloDescription(const fs::path& path);

  /// The classes by their numbers, which may have gaps.
  const std::map<std::int64_t, std::string>& names() const { return names_; }
  /// Whether an image without a file of labels is left out, and not taken to be background.
  bool skips_unlabelled() const { return skips_unlabelled_; }
  /// How many numbers of keypoints follow each box.
  std::size_t keypoint_numbers() const { return keypoint_numbers_; }

  /// Its keys that have a value, of which some are splits.
  std::vector<std::string> keys() const;
  /// The images of the split, such as "train", from its folders and lists.
  std::vector<std::string> images(const std::string& split) const;

 private:
  void read_names();
  fs::path locate(const Node& entry) const;

  fs::path path_;
  Node root_;
  std::map<std::int64_t, std::string> names_;
  bool skips_unlabelled_ = false;
  std::size_t keypoint_numbers_ = 0;
};

/// Where an image's labels are: in `labels` in place of its last folder named `images`, or else
/// beside it.
fs::path yolo_labels_of(const fs::path& image);

/// One line of a file of labels, in the pixels of its image.
struct YoloObject {
  std::int64_t line;
  /// The line's class and coordinates.
  std::vector<double> numbers;
  std::int64_t class_number;
  Corners box;
  /// Empty for a box.
  Outlines polygons;
};

std::vector<YoloObject> read_yolo_labels(const fs::path& path, Size image,
                                         const YoloDescription& dataset);

}  // namespace keel::detection
