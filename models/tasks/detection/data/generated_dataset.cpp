#include <algorithm>
#include <cmath>

#include "models/data/class_names.h"
#include "models/image/shapes.h"
#include "models/tasks/detection/data/annotated_images.h"
#include "models/tasks/detection/data/parts.h"

namespace keel::detection {
namespace {

bool do_overlap(const Corners& a, const Corners& b) {
  return a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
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
    for (const Shape& shape : generated_shapes()) own.names.emplace_back(shape.name);
    const auto names = choose_class_names(options, context, own);
    set_classes(own.source, names);
    for (std::int64_t label = 0; label < std::ssize(names); ++label) {
      shapes_.push_back(std::ranges::find(own.names, names[label]) - own.names.begin());
      if (shapes_.back() < std::ssize(own.names)) labels_.push_back(label);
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
      const auto is_hit = [&](const Instance& other) { return do_overlap(box, other.box); };
      if (std::ranges::any_of(image.instances, is_hit)) continue;
      Instance& instance =
          image.instances.emplace_back(box, labels_[random.below(std::ssize(labels_))]);
      if (wants_masks())
        instance.mask =
            std::make_shared<const Segmentation>(Segmentation::encoding(mask_of(instance), size));
    }
    return image;
  }

  static Box place_of(const Instance& instance) {
    const Corners& box = instance.box;
    return {std::lround(box.top),
            std::lround(box.left),
            {std::lround(box.height()), std::lround(box.width())}};
  }
  const Shape& shape_of(const Instance& instance) const {
    return generated_shapes()[shapes_[instance.label]];
  }

  RunMask mask_of(const Instance& instance) const {
    const Box place = place_of(instance);
    RunMask mask;
    for (std::int64_t x = place.left; x < place.left + place.size.width; ++x) {
      for (std::int64_t y = place.top; y < place.top + place.size.height; ++y) {
        if (shape_of(instance).covers(place, y, x)) mask.add(x, y, y + 1);
      }
    }
    return mask;
  }

  void fill(const ImageRecord& image, Sample& sample) const override {
    Random random(RandomKey(seed_).fold(std::get<std::int64_t>(image.id)).fold("pixels"));
    const at::Tensor& pixels = sample.fields[kImage] = noisy_background(image.size, random);
    for (const Instance& instance : image.instances)
      shape_of(instance).paint(pixels, place_of(instance), random);
  }

  std::int64_t side_;
  std::vector<std::int64_t> box_sides_;
  std::int64_t most_objects_;
  std::int64_t seed_;
  std::vector<std::int64_t> labels_;  // The labels whose class is a shape.
  std::vector<std::int64_t> shapes_;  // Each label's shape.
};

}  // namespace

void register_generated_dataset(Registry& registry) {
  registry.add<Dataset, GeneratedObjects>("GeneratedObjects");
}

}  // namespace keel::detection
