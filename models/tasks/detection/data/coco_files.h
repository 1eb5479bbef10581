// COCO's two JSON formats, as far as they concern boxes and masks. The readers throw InputError
// with the file, the line and the entry.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models/tasks/detection/data/record.h"
#include "runtime/core/files.h"

namespace keel::detection {

/// A box as COCO writes it. Scores depend on its last bit, so metrics do not convert it.
struct CocoBox {
  double left;
  double top;
  double width;
  double height;

  static CocoBox from(const Corners& box) { return {box.left, box.top, box.width(), box.height()}; }
  Corners corners() const { return {left, top, left + width, top + height}; }
  double area() const { return width * height; }
  bool is_finite() const;
};

/// An annotation file.
struct CocoFile {
  struct Image {
    Id id;
    std::string file_name{};
    /// The image's size, or zero if the file does not give it.
    Size size{};
  };
  struct Category {
    Id id;
    std::string name{};
  };
  struct Annotation {
    /// Positions in `images` and `categories`, or -1 for an id that those lack.
    std::int32_t image = -1;
    std::int32_t category = -1;
    std::optional<CocoBox> box{};
    std::optional<double> area{};
    bool crowd = false;
    bool ignore = false;
    /// Null without `Masks::read`, or if it has no sound polygon.
    std::shared_ptr<const Segmentation> mask{};
    /// What is wrong with a polygon that was left out, if one was.
    const char* polygon_flaw = nullptr;
  };

  enum class Masks : std::uint8_t { skipped, read };
  /// With masks, an annotation without a box gets the one around its mask.
  explicit CocoFile(const fs::path& path, Masks masks = Masks::skipped);

  /// The category names in the file's order, without repeats.
  std::vector<std::string> category_names() const;
  /// For each category, the position of its name in `class_names`, or -1.
  std::vector<std::int32_t> labels(const std::vector<std::string>& class_names) const;
  /// The category id for each of `class_names`. If several categories share a name, the most used
  /// one wins.
  std::vector<std::optional<Id>> category_ids(const std::vector<std::string>& class_names) const;

  std::vector<Image> images;
  std::vector<Category> categories;
  std::vector<Annotation> annotations;
};

/// One entry of a result file.
struct CocoResult {
  Id image;
  Id category;
  /// As given, or else the box around the mask.
  CocoBox box;
  double score;
  std::shared_ptr<const Segmentation> mask{};
};

std::vector<CocoResult> read_coco_results(const fs::path& path,
                                          CocoFile::Masks masks = CocoFile::Masks::skipped);

}  // namespace keel::detection
