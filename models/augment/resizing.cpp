// Resize, and its two forms for multi-scale training.

#include <algorithm>
#include <optional>

#include "models/augment/transforms.h"
#include "runtime/data/transform.h"

namespace keel {
namespace {

// A subclass says what scale a sample gets.
class Resizer : public Transform {
 public:
  void apply(Sample& sample, Random& random) const final {
    const Size size = size_of(image_of(sample));
    const Size scale = choose_scale(size, random);
    resize_sample(sample, keep_ratio_ ? fit_size(size, scale) : scale, resampling_, overhang_);
  }

 protected:
  explicit Resizer(const Options& options)
      : keep_ratio_(options.get_or("keep_ratio", false)),
        resampling_(read_resampling(options)),
        overhang_(read_overhang(options, "clip_object_border")) {}

  virtual Size choose_scale(Size size, Random& random) const = 0;

 private:
  bool keep_ratio_;
  Resampling resampling_;
  Overhang overhang_;
};

class Resize final : public Resizer {
 public:
  explicit Resize(const Options& options)
      : Resizer(options), factors_(options.one_or_many<double>("scale_factor", {}, {0, 64, true})) {
    if (factors_.size() > 2) options.fail("scale_factor", "must be one number or two");
    if (factors_.empty() || options.has("scale")) {
      scale_ = read_size(options, "scale", Order::width_first);
    }
  }

 private:
  Size choose_scale(Size size, Random& /*random*/) const override {
    return scale_ ? *scale_ : scale_size(size, factors_.back(), factors_.front());
  }

  std::vector<double> factors_;
  std::optional<Size> scale_;
};

// Reads one (width, height), or a list of them.
std::vector<Size> read_scales(const Options& options, std::string_view key) {
  options.supports_only("resize_type", "Resize");
  const Node* node = options.take(key);
  const auto* list = node ? node->get_if<Node::List>() : nullptr;
  if (!list || list->empty() || !list->front().get_if<Node::List>()) {
    return {read_size(options, key, Order::width_first)};
  }
  std::vector<Size> scales;
  for (const auto& sides : options.get<std::vector<std::vector<std::int64_t>>>(key, kImageSide)) {
    if (sides.size() != 2) options.fail(key, "must list pairs of a width and a height");
    scales.push_back({sides[1], sides[0]});
  }
  return scales;
}

class RandomResize final : public Resizer {
 public:
  explicit RandomResize(const Options& options)
      : Resizer(options), scales_(read_scales(options, "scale")) {
    if (scales_.size() != (options.has("ratio_range") ? 1 : 2)) {
      options.fail("scale", "must be two sizes to draw between, or one size with a ratio_range");
    }
    ratios_ = read_range(options, "ratio_range", {1, 1}, {0, 64, true});
  }

 private:
  Size choose_scale(Size /*size*/, Random& random) const override {
    double ratio = scales_.size() == 1 ? ratios_.draw(random) : 1;
    if (random.wants_worst_case()) ratio = ratios_.high;
    const auto side = [&](std::int64_t first, std::int64_t last) {
      if (scales_.size() == 1) return static_cast<std::int64_t>(static_cast<double>(first) * ratio);
      if (random.wants_worst_case()) return std::max(first, last);
      return std::min(first, last) + random.below(std::abs(last - first) + 1);
    };
    const std::int64_t width = side(scales_.front().width, scales_.back().width);
    return {side(scales_.front().height, scales_.back().height), width};
  }

  std::vector<Size> scales_;
  Range ratios_{};
};

class RandomChoiceResize final : public Resizer {
 public:
  explicit RandomChoiceResize(const Options& options)
      : Resizer(options), scales_(read_scales(options, "scales")) {}

 private:
  Size choose_scale(Size /*size*/, Random& random) const override {
    if (random.wants_worst_case()) {
      return std::ranges::max(scales_, {}, [](Size size) { return size.height * size.width; });
    }
    return scales_[random.below(std::ssize(scales_))];
  }

  std::vector<Size> scales_;
};

}  // namespace

void register_resizing_transforms(Registry& registry) {
  registry.add<Transform, Resize>("Resize");
  registry.add<Transform, RandomResize>("RandomResize");
  registry.add<Transform, RandomChoiceResize>("RandomChoiceResize");
}

}  // namespace keel
