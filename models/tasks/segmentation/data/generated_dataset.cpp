#include <ATen/ATen.h>

#include "models/augment/geometry.h"
#include "models/image/shapes.h"
#include "models/tasks/segmentation/data/masked_images.h"
#include "models/tasks/segmentation/data/parts.h"

namespace keel::segmentation {
namespace {

std::int64_t read_shape_count(const Options& options) {
  const std::int64_t most = std::ssize(generated_shapes()) + 1;
  return options.get_or("num_classes", most, {2, static_cast<double>(most)}) - 1;
}

Preset generated_preset(const Options& options) {
  Preset preset{.classes = {"background"}};
  for (std::int64_t i = 0; i < read_shape_count(options); ++i) {
    preset.classes.emplace_back(generated_shapes()[i].name);
  }
  return preset;
}

// Red discs, green squares and blue triangles on a noisy background, drawn from a seed. Images vary
// in size, and the top row of every fourth is ignored.
class GeneratedRegions final : public MaskedImages {
 public:
  GeneratedRegions(const Options& options, const Context& context)
      : MaskedImages(options, context, generated_preset(options)),
        shape_count_(read_shape_count(options)),
        side_(options.get_or<std::int64_t>("image_size", 64, {8, 4096})),
        most_objects_(options.get_or<std::int64_t>("max_objects", 3, {1, 100})),
        seed_(options.get_or<std::int64_t>("seed", 0, kNonNegative)) {
    set_items(options, options.get<std::int64_t>("size", {1, 1e7}));
  }

 private:
  struct Scene {
    Size size;
    /// Each object's box and the number of its shape. Later objects cover earlier ones.
    std::vector<std::pair<Box, std::int64_t>> objects{};
  };

  Scene lay_out(std::int64_t item) const {
    Random random(RandomKey(seed_).fold(item).fold("layout"));
    const auto between = [&](std::int64_t low, std::int64_t high) {
      return low + random.below(high - low + 1);
    };
    Scene scene{{between(side_ * 3 / 4, side_), between(side_ * 3 / 4, side_)}};
    for (std::int64_t left = between(1, most_objects_); left > 0; --left) {
      const Size size{between(side_ / 3, side_ / 2), between(side_ / 3, side_ / 2)};
      const Box box = random_box(scene.size, size, random);
      scene.objects.emplace_back(box, random.below(shape_count_));
    }
    return scene;
  }

  std::string image_name(std::int64_t item) const override {
    return fmt::format("regions-{}[{}]", seed_, item);
  }

  std::string mask_name(std::int64_t item) const override { return image_name(item); }

  void fill(std::int64_t item, Sample& sample) const override {
    const auto [size, objects] = lay_out(item);
    Random random(RandomKey(seed_).fold(item).fold("pixels"));
    const at::Tensor image = noisy_background(size, random);
    for (const auto& [box, shape] : objects) generated_shapes()[shape].paint(image, box, random);
    sample.fields[kImage] = image;
    sample.fields[kOriginalSize] = at::tensor({size.height, size.width}, at::kLong);
  }

  StoredMask read_mask(std::int64_t item) const override {
    const auto [size, objects] = lay_out(item);
    StoredMask mask{.size = size, .values = std::vector<std::uint16_t>(size.height * size.width)};
    for (const auto& [box, shape] : objects) {
      for (std::int64_t row = box.top; row < box.top + box.size.height; ++row) {
        for (std::int64_t column = box.left; column < box.left + box.size.width; ++column) {
          if (!generated_shapes()[shape].covers(box, row, column)) continue;
          mask.values[row * size.width + column] = shape + 1;
        }
      }
    }
    if (item % 4 == 3) std::fill_n(mask.values.begin(), size.width, kVoid);
    return mask;
  }

  std::int64_t shape_count_;
  std::int64_t side_;
  std::int64_t most_objects_;
  std::int64_t seed_;
};

}  // namespace

void register_generated_dataset(Registry& registry) {
  registry.add<Dataset, GeneratedRegions>("mmseg.GeneratedRegions");
}

}  // namespace keel::segmentation
