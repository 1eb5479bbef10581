#pragma once

#include <any>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "models/data/json_id.h"
#include "models/image/image.h"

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
};

struct Instance {
  /// The box as annotated, so it may reach past the image.
  Corners box;
  std::int64_t label;
  /// A crowd or a difficult object.
  bool ignored = false;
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
};

/// What a `Sample::record` points to. Throws InputError if it is another task's.
const ImageRecord& image_record(const std::any& record);

}  // namespace keel::detection
