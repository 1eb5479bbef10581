#pragma once

#include <memory>

#include "models/data/json_reader.h"
#include "models/tasks/detection/data/segmentation.h"

namespace keel::detection {

/// The most numbers that one mask may be written with.
inline constexpr std::size_t kMaxMaskNumbers = 1U << 24U;

/// Makes a polygon of x and y in turn. Returns what is wrong with them, or null if it has added the
/// polygon.
const char* add_polygon(std::span<const double> numbers, Outlines& polygons);

struct ReadMask {
  /// Null if it has no sound polygon.
  std::shared_ptr<const Segmentation> mask;
  /// What is wrong with a polygon that was left out, if one was.
  const char* flaw = nullptr;
};

/// Reads the value of "segmentation". Throws InputError for a run-length encoding that is not
/// sound.
ReadMask read_segmentation(JsonReader& json, JsonReader::Value value);

}  // namespace keel::detection
