#pragma once

#include <any>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "models/data/json_id.h"
#include "models/image/image.h"
#include "models/tasks/detection/data/segmentation.h"

namespace keel::detection {

using Id = JsonId;

struct Corners {
  double left;
  double top;
  double right;
  double bottom;

  double width() const { return right - left; }
  double height() const { return bottom - top; }
  /// The part that lies in an image of that size.
  Corners clipped(Size size) const;
  /// The smallest box around a mask, which is all zeros for an empty one.
  static Corners around(const Segmentation& mask);
};

struct Instance {
  /// The box as annotated, so it may reach past the image.
  Corners box;
  std::int64_t label;
  /// A crowd or a difficult object.
  bool ignored = false;
  /// Null unless the dataset's pipeline loads masks, and the object has one.
  std::shared_ptr<const Segmentation> mask{};
};

/// What a detection dataset knows of one image. `Sample::record` holds a pointer to it.
struct ImageRecord {
  Id id;
  /// The image's file, or a name for messages if it has no file.
  std::string name;
  Size size;
  std::vector<Instance> instances{};
  /// The annotations' category id for each label, if they have that class.
  std::span<const std::optional<Id>> category_ids{};
  /// Whether the dataset has read its objects' masks.
  bool has_masks = false;
};

/// What a `Sample::record` points to. Throws InputError if it is another task's.
const ImageRecord& image_record(const std::any& record);

}  // namespace keel::detection
