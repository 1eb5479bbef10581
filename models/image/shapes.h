// What generated images of objects are made of.
#pragma once

#include <array>

#include "models/image/image.h"

namespace keel {

struct Shape {
  const char* name;
  /// Blue, green and red.
  std::array<double, 3> colour;
  /// Whether a point is inside, for a shape that spans -1 to 1 both ways.
  bool (*contains)(double x, double y);

  /// Whether a pixel of `box` is inside, for a shape that fills the box.
  bool covers(const Box& box, std::int64_t row, std::int64_t column) const;
  /// Paints the shape in a noisy shade of its colour.
  void paint(const at::Tensor& image, const Box& box, Random& random) const;
};

/// A red disc, a green square and a blue triangle.
const std::array<Shape, 3>& generated_shapes();

/// An image of a noisy grey.
at::Tensor noisy_background(Size size, Random& random);

}  // namespace keel
