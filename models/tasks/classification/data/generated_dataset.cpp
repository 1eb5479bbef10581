#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "models/image/image.h"
#include "models/tasks/classification/data/labelled_images.h"
#include "models/tasks/classification/parts.h"

namespace keel::classification {
namespace {

struct Shape {
  const char* name;
  /// Whether a point is inside, for a shape that fits the unit circle.
  bool (*covers)(double x, double y);
};

constexpr std::array<Shape, 5> kShapes{{
    {"cross",
     [](double x, double y) {
       return std::min(std::abs(x), std::abs(y)) < 0.25 && std::hypot(x, y) < 1;
     }},
    {"disc", [](double x, double y) { return std::hypot(x, y) < 0.9; }},
    {"ring", [](double x, double y) { return std::abs(std::hypot(x, y) - 0.75) < 0.2; }},
    {"square", [](double x, double y) { return std::max(std::abs(x), std::abs(y)) < 0.7; }},
    {"triangle",
     [](double x, double y) { return y > -0.5 && y < 1 - std::numbers::sqrt3 * std::abs(x); }},
}};

// Noisy pictures of five shapes at any place, size, angle and colour, drawn from a seed.
class GeneratedShapes final : public LabelledImages {
 public:
  GeneratedShapes(const Options& options, const Context& context)
      : LabelledImages(options, context),
        side_(options.get_or<std::int64_t>("image_size", 32, {8, 4096})),
        seed_(options.get_or<std::int64_t>("seed", 0, kNonNegative)) {
    std::vector<std::int64_t> labels(options.get<std::int64_t>("size", {1, 1e8}));
    for (std::int64_t i = 0; i < std::ssize(labels); ++i) labels[i] = i % std::ssize(kShapes);
    std::vector<std::string> names;
    names.reserve(kShapes.size());
    for (const Shape& shape : kShapes) names.emplace_back(shape.name);
    set_items(options, std::move(labels), std::move(names));
  }

 private:
  std::string item_name(std::int64_t item) const override {
    return fmt::format("shapes-{}[{}]", seed_, item);
  }

  void fill(std::int64_t item, Sample& sample) const override {
    Random random(RandomKey(seed_).fold(item));
    const auto side = static_cast<double>(side_);
    const double radius = random.uniform(0.25, 0.45) * side;
    const double centre_x = random.uniform(radius, side - radius);
    const double centre_y = random.uniform(radius, side - radius);
    const double angle = random.uniform(0, 2 * std::numbers::pi);
    const double cosine = std::cos(angle) / radius;
    const double sine = std::sin(angle) / radius;
    std::array<std::array<double, 3>, 2> colours{};  // The background's, then the shape's.
    for (std::size_t c = 0; c < 3; ++c) {
      colours[0][c] = random.uniform(30, 130);
      colours[1][c] = random.uniform(110, 225);
    }

    const Shape& shape = kShapes[item % std::ssize(kShapes)];
    const at::Tensor& image = sample.fields[kImage] = allocate_image({side_, side_}, 3);
    auto* out = image.data_ptr<std::uint8_t>();
    for (std::int64_t row = 0; row < side_; ++row) {
      for (std::int64_t column = 0; column < side_; ++column) {
        const double x = static_cast<double>(column) + 0.5 - centre_x;
        const double y = static_cast<double>(row) + 0.5 - centre_y;
        for (const double level :
             colours[shape.covers(x * cosine + y * sine, y * cosine - x * sine)]) {
          *out++ = static_cast<std::uint8_t>(level + random.uniform(-30, 30));
        }
      }
    }
  }

  std::int64_t side_;
  std::int64_t seed_;
};

}  // namespace

void register_generated_dataset(Registry& registry) {
  registry.add<Dataset, GeneratedShapes>("mmpretrain.GeneratedShapes");
}

}  // namespace keel::classification
