#include "models/image/shapes.h"

#include <algorithm>
#include <cmath>

namespace keel {
namespace {

std::uint8_t noisy(double level, Random& random) {
  constexpr double kNoise = 20;
  return static_cast<std::uint8_t>(level + random.uniform(-kNoise, kNoise));
}

}  // namespace

bool Shape::covers(const Box& box, std::int64_t row, std::int64_t column) const {
  const auto centre = [](std::int64_t pixel, std::int64_t side) {
    return 2 * (static_cast<double>(pixel) + 0.5) / static_cast<double>(side) - 1;
  };
  return contains(centre(column - box.left, box.size.width),
                  centre(row - box.top, box.size.height));
}

void Shape::paint(const at::Tensor& image, const Box& box, Random& random) const {
  std::array<double, 3> shade = colour;
  for (double& level : shade) level += random.uniform(-30, 30);
  auto pixels = image.accessor<std::uint8_t, 3>();
  for (std::int64_t row = box.top; row < box.top + box.size.height; ++row) {
    for (std::int64_t column = box.left; column < box.left + box.size.width; ++column) {
      if (!covers(box, row, column)) continue;
      for (int c = 0; c < 3; ++c) pixels[row][column][c] = noisy(shade[c], random);
    }
  }
}

const std::array<Shape, 3>& generated_shapes() {
  static constexpr std::array<Shape, 3> kShapes{{
      {"disc", {60, 60, 205}, [](double x, double y) { return x * x + y * y < 1; }},
      {"square", {60, 205, 60}, [](double /*x*/, double /*y*/) { return true; }},
      {"triangle", {205, 60, 60}, [](double x, double y) { return 2 * std::abs(x) < y + 1.1; }},
  }};
  return kShapes;
}

at::Tensor noisy_background(Size size, Random& random) {
  at::Tensor image = allocate_image(size, 3);
  const double grey = random.uniform(60, 140);
  std::generate_n(image.data_ptr<std::uint8_t>(), image.numel(),
                  [&] { return noisy(grey, random); });
  return image;
}

}  // namespace keel
