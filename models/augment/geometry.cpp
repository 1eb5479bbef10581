#include "models/augment/geometry.h"

#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>

namespace keel {
namespace {

// MMCV's names, which every toolbox uses.
constexpr const char* kBoxes = "gt_bboxes";
constexpr const char* kPolygons = "gt_polygons";
constexpr const char* kLabelMap = "gt_seg_map";
constexpr const char* kScaleFactor = "scale_factor";

// Where one coordinate goes.
struct Motion {
  double scale = 1;
  double shift = 0;
};

Motion shift_by(std::int64_t distance) { return {1, static_cast<double>(distance)}; }

double ratio(std::int64_t a, std::int64_t b) {
  return static_cast<double>(a) / static_cast<double>(b);
}

// Moves two opposite sides, which lie two apart in a box. It is in float32, as upstream.
void move_sides(float* sides, Motion motion, std::int64_t extent, Overhang overhang) {
  for (float* side : {sides, sides + 2}) {
    *side = *side * static_cast<float>(motion.scale) + static_cast<float>(motion.shift);
    if (overhang == Overhang::clip) *side = std::clamp(*side, 0.0F, static_cast<float>(extent));
  }
  if (motion.scale < 0) std::swap(sides[0], sides[2]);
}

// Called once the sample has its new image.
void move_outlines(Sample& sample, Motion x, Motion y, Overhang overhang) {
  if (at::Tensor* corners = sample.fields.find(kPolygons)) {
    *corners = *corners * at::tensor({x.scale, y.scale}, at::kFloat) +
               at::tensor({x.shift, y.shift}, at::kFloat);
  }
  if (at::Tensor* projection = sample.fields.find(kProjection)) {
    *projection = at::tensor({x.scale, 0.0, x.shift, 0.0, y.scale, y.shift, 0.0, 0.0, 1.0})
                      .view({3, 3})
                      .mm(*projection);
  }
  at::Tensor* boxes = sample.fields.find(kBoxes);
  if (!boxes) return;
  *boxes = boxes->clone(at::MemoryFormat::Contiguous);
  const Size size = size_of(image_of(sample));
  auto* box = boxes->data_ptr<float>();
  for (std::int64_t i = 0; i < boxes->size(0); ++i, box += 4) {
    move_sides(box, x, size.width, overhang);
    move_sides(box + 1, y, size.height, overhang);
  }
}

// For each row or column of a padded image, the one of the original that it repeats.
at::Tensor repeated_lines(std::int64_t before, std::int64_t length, std::int64_t after,
                          Filling::Mode mode) {
  const at::Tensor lines = at::arange(-before, length + after);
  if (mode == Filling::Mode::edge || length == 1) return lines.clamp(0, length - 1);
  const bool doubles_edge = mode == Filling::Mode::symmetric;
  const std::int64_t period = doubles_edge ? 2 * length : 2 * length - 2;
  const at::Tensor phase = lines.remainder(period);
  return phase.minimum((doubles_edge ? period - 1 : period) - phase);
}

at::Tensor pad(const at::Tensor& image, const Margins& margins, const Filling& filling) {
  const auto [height, width] = size_of(image);
  const Size size{margins.top + height + margins.bottom, margins.left + width + margins.right};
  check_image_size(size);
  if (filling.mode != Filling::Mode::constant) {
    return image.index_select(1, repeated_lines(margins.left, width, margins.right, filling.mode))
        .index_select(0, repeated_lines(margins.top, height, margins.bottom, filling.mode));
  }
  // Whole rows copy many times faster than single pixels.
  const at::Tensor row = at::full({size.width, image.size(2)}, filling.colour[0], image.options());
  for (std::int64_t c = 1; c < std::min(std::ssize(filling.colour), image.size(2)); ++c) {
    row.select(1, c).fill_(filling.colour[c]);
  }
  at::Tensor padded = row.repeat({size.height, 1, 1});
  crop(padded, {margins.top, margins.left, {height, width}}).copy_(image);
  return padded;
}

}  // namespace

at::Tensor* find_mask(Sample& sample) { return sample.fields.find(kLabelMap); }

at::Tensor* find_matching_mask(Sample& sample) {
  at::Tensor* mask = find_mask(sample);
  if (const at::Tensor& image = image_of(sample); mask && size_of(*mask) != size_of(image)) {
    throw InputError(
        "the mask is {} x {}, and the image has become {} x {}\n"
        "Move LoadAnnotations to right after LoadImageFromFile to train, or to the end to "
        "evaluate.",
        mask->size(1), mask->size(0), image.size(1), image.size(0));
  }
  return mask;
}

void resize_sample(Sample& sample, Size size, const Resampling& resampling, Overhang overhang) {
  at::Tensor& image = image_of(sample);
  const Size before = size_of(image);
  image = resize(image, size, resampling);
  const double x = ratio(image.size(1), before.width);
  const double y = ratio(image.size(0), before.height);
  move_outlines(sample, {x}, {y}, overhang);
  if (at::Tensor* mask = find_mask(sample)) {
    const Resampling nearest{Resampling::Filter::nearest, resampling.like_pillow};
    *mask = resize(mask->unsqueeze(2), size, nearest).squeeze(2);
  }
  at::Tensor& total = sample.fields[kScaleFactor];
  const at::Tensor factors = at::tensor({x, y}, at::kDouble);
  total = total.defined() ? total * factors : factors;
}

Point scale_factor_of(const Sample& sample) {
  const at::Tensor* factors = sample.fields.find(kScaleFactor);
  return factors ? Point{(*factors)[0].item<double>(), (*factors)[1].item<double>()} : Point{1, 1};
}

void flip_sample(Sample& sample, Flip flip) {
  at::Tensor& image = image_of(sample);
  for (at::Tensor* pixels : {&image, find_mask(sample)}) {
    if (pixels && flip.horizontal) *pixels = mirror(*pixels);
    if (pixels && flip.vertical) *pixels = pixels->flip(0);
  }
  const auto turn = [&](bool wanted, int axis) {
    return wanted ? Motion{-1, static_cast<double>(image.size(axis))} : Motion{};
  };
  move_outlines(sample, turn(flip.horizontal, 1), turn(flip.vertical, 0), Overhang::keep);
}

void crop_sample(Sample& sample, const Box& box, Overhang overhang) {
  at::Tensor& image = image_of(sample);
  if (at::Tensor* mask = find_matching_mask(sample)) *mask = crop(*mask, box);
  image = crop(image, box);
  move_outlines(sample, shift_by(-box.left), shift_by(-box.top), overhang);
}

void pad_sample(Sample& sample, const Margins& margins, const Filling& filling) {
  at::Tensor& image = image_of(sample);
  if (margins == Margins{}) return;
  if (at::Tensor* mask = find_matching_mask(sample)) {
    const Filling label{{static_cast<double>(filling.label)}, filling.mode};
    *mask = pad(mask->unsqueeze(2), margins, label).squeeze(2);
  }
  image = pad(image, margins, filling);
  move_outlines(sample, shift_by(margins.left), shift_by(margins.top), Overhang::keep);
}

Size scale_size(Size size, double vertical, double horizontal) {
  return {std::lround(static_cast<double>(size.height) * vertical),
          std::lround(static_cast<double>(size.width) * horizontal)};
}

Size fit_size(Size size, Size bounds) {
  const auto [shorter, longer] = std::minmax(size.height, size.width);
  const auto [short_bound, long_bound] = std::minmax(bounds.height, bounds.width);
  const double factor = std::min(ratio(long_bound, longer), ratio(short_bound, shorter));
  return scale_size(size, factor, factor);
}

Box random_box(Size whole, Size size, Random& random) {
  size = {std::min(size.height, whole.height), std::min(size.width, whole.width)};
  return {random.below(whole.height - size.height + 1), random.below(whole.width - size.width + 1),
          size};
}

}  // namespace keel
