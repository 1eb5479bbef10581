#pragma once

#include <functional>
#include <span>

#include "runtime/data/sample.h"

namespace keel::detection {

/// One row of a sample's boxes.
struct Rectangle {
  float left;
  float top;
  float right;
  float bottom;

  float width() const { return right - left; }
  float height() const { return bottom - top; }
};

/// A view of the sample's boxes, until that field changes. Empty if it has no such field.
std::span<const Rectangle> boxes_of(const Sample& sample);

/// Keeps the instances whose boxes pass the test.
void keep_boxes(Sample& sample, const std::function<bool(const Rectangle&)>& test);

/// Removes the boxes that lie wholly outside the image.
void drop_boxes_outside(Sample& sample);

/// Removes the boxes that no model can learn from: those without area, or not finite.
void drop_degenerate_boxes(Sample& sample);

}  // namespace keel::detection
