#pragma once

#include <string>
#include <vector>

#include "runtime/core/json.h"
#include "tests/support/scratch.h"

namespace keel {

/// A generated picture of 64 x 48 pixels with one rectangle, which is red or green.
struct Scene {
  explicit Scene(int number);

  static constexpr int kWidth = 64;
  static constexpr int kHeight = 48;
  static const char* class_name(int label) { return label == 0 ? "red" : "green"; }

  std::string name() const { return fmt::format("scene {}.png", number); }
  std::string stem() const { return fmt::format("scene {}", number); }
  std::string image() const;
  /// `values` are those of the background and of each class: three for each if they are colours.
  std::string mask(const std::vector<int>& values = {0, 1, 2}) const;
  std::string yolo_line() const;
  std::string voc_file() const;

  int number;
  int label;
  int left;
  int top;
  int width;
  int height;
};

/// The scenes with the numbers from `first` up to `end`.
std::vector<Scene> scenes(int first, int end);

/// COCO's annotations. Each image's `file_name` starts with `prefix`. An object is a rectangle, or
/// with `has_outlines`, one without a corner.
Json coco_file(const std::vector<Scene>& all, const std::string& prefix = "",
               bool has_outlines = false);

void write_images(const Scratch& scratch, const fs::path& folder, const std::vector<Scene>& all);

}  // namespace keel
