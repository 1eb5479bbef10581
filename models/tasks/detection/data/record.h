#pragma once

#include <any>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "models/image/image.h"
#include "models/data/json_id.h"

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
  /// As annotated, so it may reach past the image.
  Corners box;
  std::int64_t label;
  /// A crowd or a difficult object.
  bool ignored = false;
};

/// What a detection dataset knows of one image. `Sample::record` holds a pointer to it.
struct ImageRecord {
  Id id;
  /// Its file, or what messages call it if it has none.
  std::string name;
  Size size;
  std::vector<Instance> instances{};
  /// By label, the id that the annotations give to that class, if they have it.
  std::span<const std::optional<Id>> category_ids{};
};

/// What a `Sample::record` points to. Throws InputError if it is another task's.
const ImageRecord& image_record(const std::any& record);

}  // namespace keel::detection
