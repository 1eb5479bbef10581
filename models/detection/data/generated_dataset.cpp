#include <algorithm>
#include <array>
#include <cmath>

#include "models/detection/data/annotated_images.h"
#include "models/detection/data/class_names.h"
#include "models/detection/data/parts.h"

namespace keel::detection {
namespace {

using Colour = std::array<double, 3>;  // Blue, green and red.

struct Shape {
  const char* name;
  Colour colour;
  /// Whether a point is inside, for a shape that spans -1 to 1 both ways.
  bool (*covers)(double x, double y);
};

constexpr std::array<Shape, 3> kShapes{{
    {"disc", {60, 60, 205}, [](double x, double y) { return x * x + y * y < 1; }},
    {"square", {60, 205, 60}, [](double /*x*/, double /*y*/) { return true; }},
    {"triangle", {205, 60, 60}, [](double x, double y) { return 2 * std::abs(x) < y + 1.1; }},
}};

constexpr double kNoise = 20;

bool overlap(const Corners& a, const Corners& b) {
  return a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
}

void paint(const at::Tensor& image, const Corners& box, const Shape& shape, Random& random) {
  Colour colour = shape.colour;
  for (double& level : colour) level += random.uniform(-30, 30);
  auto pixels = image.accessor<std::uint8_t, 3>();
  for (auto row = std::lround(box.top); row < std::lround(box.bottom); ++row) {
    const double y = 2 * (static_cast<double>(row) + 0.5 - box.top) / box.height() - 1;
    for (auto column = std::lround(box.left); column < std::lround(box.right); ++column) {
      const double x = 2 * (static_cast<double>(column) + 0.5 - box.left) / box.width() - 1;
      if (!shape.covers(x, y)) continue;
      for (int c = 0; c < 3; ++c) {
        pixels[row][column][c] =
            static_cast<std::uint8_t>(colour[c] + random.uniform(-kNoise, kNoise));
      }
    }
  }
}

// Red discs, green squares and blue triangles on a noisy background, drawn from a seed. Images vary
// in size and orientation, and every eighth has no object.
class GeneratedObjects final : public AnnotatedImages {
 public:
  GeneratedObjects(const Options& options, const Context& context)
      : AnnotatedImages(options, context),
        side_(options.get_or<std::int64_t>("image_size", 96, {24, 4096})),
        box_sides_(options.tuple<std::int64_t>("box_size", {side_ / 8, side_ / 2}, {2, 4096})),
        most_objects_(options.get_or<std::int64_t>("max_objects", 3, {1, 1e4})),
        seed_(options.get_or<std::int64_t>("seed", 0, kNonNegative)) {
    if (box_sides_[0] > box_sides_[1] || box_sides_[1] > shortest_side()) {
      options.fail("box_size", fmt::format("must be a least and a greatest side of at most {}, two "
                                           "thirds of image_size",
                                           shortest_side()));
    }
    AnnotatedClasses own{"the generated data", {}};
    for (const Shape& shape : kShapes) own.names.emplace_back(shape.name);
    const auto names = choose_class_names(options, context, own);
    set_classes(own.source, names);
    for (std::int64_t label = 0; label < std::ssize(names); ++label) {
      shapes_.push_back(std::ranges::find(own.names, names[label]) - own.names.begin());
      if (shapes_.back() < std::ssize(kShapes)) labels_.push_back(label);
    }

    const auto count = options.get<std::int64_t>("size", {1, 1e7});
    for (std::int64_t item = 0; item < count; ++item) {
      ImageRecord image = lay_out(item);
      const bool has_objects = !image.instances.empty();
      add_image(std::move(image), has_objects);
    }
    finish(options, context);
  }

  std::string file(std::int64_t /*index*/) const override { return {}; }

 private:
  std::int64_t shortest_side() const { return side_ * 2 / 3; }

  ImageRecord lay_out(std::int64_t item) const {
    Random random(RandomKey(seed_).fold(item).fold("layout"));
    const auto between = [&](std::int64_t low, std::int64_t high) {
      return low + random.below(high - low + 1);
    };
    Size size{between(shortest_side(), side_ * 5 / 6), between(side_ * 5 / 6 + 1, side_)};
    if (random.chance(0.5)) std::swap(size.height, size.width);
    ImageRecord image{item, fmt::format("objects-{}[{}]", seed_, item), size};

    const std::int64_t wanted = item % 8 == 7 ? 0 : between(1, most_objects_);
    for (std::int64_t tries = 8 * wanted; tries > 0 && std::ssize(image.instances) < wanted;
         --tries) {
      const std::int64_t width = between(box_sides_[0], box_sides_[1]);
      const std::int64_t height =
          between(std::max(box_sides_[0], width * 3 / 4), std::min(box_sides_[1], width * 4 / 3));
      const auto left = static_cast<double>(between(0, size.width - width));
      const auto top = static_cast<double>(between(0, size.height - height));
      const Corners box{left, top, left + static_cast<double>(width),
                        top + static_cast<double>(height)};
      const auto is_hit = [&](const Instance& other) { return overlap(box, other.box); };
      if (std::ranges::any_of(image.instances, is_hit)) continue;
      image.instances.push_back({box, labels_[random.below(std::ssize(labels_))]});
    }
    return image;
  }

  void fill(const ImageRecord& image, Sample& sample) const override {
    Random random(RandomKey(seed_).fold(std::get<std::int64_t>(image.id)).fold("pixels"));
    const at::Tensor& pixels = sample.fields[kImage] = allocate_image(image.size, 3);
    const double grey = random.uniform(60, 140);
    std::generate_n(pixels.data_ptr<std::uint8_t>(), pixels.numel(), [&] {
      return static_cast<std::uint8_t>(grey + random.uniform(-kNoise, kNoise));
    });
    for (const Instance& instance : image.instances) {
      paint(pixels, instance.box, kShapes[shapes_[instance.label]], random);
    }
  }

  std::int64_t side_;
  std::vector<std::int64_t> box_sides_;
  std::int64_t most_objects_;
  std::int64_t seed_;
  std::vector<std::int64_t> labels_;  // Those that name a shape.
  std::vector<std::int64_t> shapes_;  // By label.
};

}  // namespace

void register_generated_dataset(Registry& registry) {
  registry.add<Dataset, GeneratedObjects>("GeneratedObjects");
}

}  // namespace keel::detection
