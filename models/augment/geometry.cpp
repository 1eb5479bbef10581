#include "models/augment/geometry.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>

#include <ATen/ATen.h>

#include "models/augment/instance_masks.h"

namespace keel {
namespace {

constexpr const char* kLabelMap = "gt_seg_map";
constexpr const char* kScaleFactor = "scale_factor";

Affine scaling(double x, double y) { return {x, 0, 0, 0, y, 0}; }

Affine shift_by(std::int64_t right, std::int64_t down) {
  return {1, 0, static_cast<double>(right), 0, 1, static_cast<double>(down)};
}

double ratio(std::int64_t a, std::int64_t b) {
  return static_cast<double>(a) / static_cast<double>(b);
}

// The arithmetic is in float32, as it is upstream.
at::Tensor move_boxes(const at::Tensor& boxes, const Affine& motion, Size size, Overhang overhang) {
  at::Tensor moved = boxes.clone(at::MemoryFormat::Contiguous);
  auto* box = moved.data_ptr<float>();
  for (std::int64_t i = 0; i < moved.size(0); ++i, box += 4) {
    const std::array before{box[0], box[1], box[2], box[3]};
    for (const std::size_t axis : {0, 1}) {
      const auto at = [&](float x, float y) {
        const auto entry = [&](std::size_t column) {
          return static_cast<float>(motion[3 * axis + column]);
        };
        const float place = x * entry(0) + y * entry(1) + entry(2);
        const auto extent = static_cast<float>(axis == 0 ? size.width : size.height);
        return overhang == Overhang::clip ? std::clamp(place, 0.0F, extent) : place;
      };
      const auto [left, top, right, bottom] = before;
      std::tie(box[axis], box[axis + 2]) =
          std::minmax({at(left, top), at(right, top), at(left, bottom), at(right, bottom)});
    }
  }
  return moved;
}

// Upstream scales and shifts points in float32, and turns them in float64.
at::Tensor move_points(const at::Tensor& points, const Affine& motion) {
  const bool is_upright = motion[1] == 0 && motion[3] == 0;
  const at::Tensor columns =
      at::tensor(motion).view({2, 3}).t().to(is_upright ? at::kFloat : at::kDouble);
  return (points.narrow(-1, 0, 1) * columns[0] + points.narrow(-1, 1, 1) * columns[1] + columns[2])
      .to(at::kFloat);
}

Point move_point(const Affine& motion, Point point) {
  return {motion[0] * point.x + motion[1] * point.y + motion[2],
          motion[3] * point.x + motion[4] * point.y + motion[5]};
}

at::Tensor move_outlines(const at::Tensor& corners, const Affine& motion, Size size) {
  std::vector<Outlines> objects = unpack_outlines(corners);
  for (Outlines& outlines : objects) {
    for (Outline& outline : outlines) {
      for (Point& corner : outline) corner = move_point(motion, corner);
      outline = clip_outline(std::move(outline), size);
    }
  }
  return pack_outlines(objects);
}

// Only the box around the mask is ever drawn as an image.
RunMask warp_mask(const RunMask& mask, const Warp& warp) {
  const Box from = mask.bounds();
  Outline corners;
  for (const std::int64_t x : {from.left - 1, from.left + from.size.width}) {
    for (const std::int64_t y : {from.top - 1, from.top + from.size.height}) {
      corners.push_back(move_point(warp.motion, {static_cast<double>(x), static_cast<double>(y)}));
    }
  }
  const auto [low, high] = outline_bounds({corners});
  const auto line = [](double place, std::int64_t side) {
    return static_cast<std::int64_t>(std::clamp(place, 0.0, static_cast<double>(side)));
  };
  const std::int64_t top = line(low.y, warp.size.height);
  const std::int64_t left = line(low.x, warp.size.width);
  const Size size{line(high.y + 2, warp.size.height) - top,
                  line(high.x + 2, warp.size.width) - left};
  if (mask.empty() || size.height == 0 || size.width == 0) return {};
  const Point origin =
      move_point(warp.motion, {static_cast<double>(from.left), static_cast<double>(from.top)});
  Affine motion = warp.motion;
  motion[2] = origin.x - static_cast<double>(left);
  motion[5] = origin.y - static_cast<double>(top);
  const at::Tensor warped =
      warp_image(mask.bitmap(from).unsqueeze(2), motion, size, Resampling::Filter::nearest, {0});
  return RunMask::of_bitmap(warped.squeeze(2), top, left);
}

// Changes [H, W, C] pixels, which come from a field of that kind.
using PixelChange = std::function<at::Tensor(const at::Tensor& pixels, FieldKind kind)>;
using MaskChange = std::function<RunMask(const RunMask&)>;

// Every change of geometry comes down to this: `change` makes the new pixels, and `motion` says
// where a place in the old image is in the new one. Without `change_mask`, the motion is a shift.
void move_sample(Sample& sample, const Affine& motion, Overhang overhang, const PixelChange& change,
                 const MaskChange& change_mask = {}) {
  at::Tensor& image = image_of(sample);
  image = change(image, FieldKind::image);
  const Size size = size_of(image);
  for (auto& [name, field] : sample.fields) {
    const FieldKind kind = kind_of(name);
    if (kind == FieldKind::boxes) {
      field = move_boxes(field, motion, size, overhang);
    } else if (kind == FieldKind::points) {
      field = move_points(field, motion);
    } else if (kind == FieldKind::projection) {
      field = at::cat({at::tensor(motion), at::tensor({0.0, 0.0, 1.0})}).view({3, 3}).mm(field);
    } else if (kind == FieldKind::label_map) {
      field = change(field.unsqueeze(2), kind).squeeze(2);
    } else if (kind == FieldKind::mask_outlines) {
      field = move_outlines(field, motion, size);
    } else if (kind == FieldKind::mask_runs) {
      std::vector<RunMask> masks = unpack_masks(field);
      for (RunMask& mask : masks) {
        mask = change_mask ? change_mask(mask)
                           : mask.shifted(std::lround(motion[5]), std::lround(motion[2]), size);
      }
      field = pack_masks(masks);
    }
  }
}

// Labels and masks are never blended, so they take the nearest value.
void resize_by(Sample& sample, const Affine& motion, Size size, const Resampling& resampling,
               Overhang overhang) {
  const Resampling nearest{Resampling::Filter::nearest, resampling.like_pillow};
  const Size before = size_of(image_of(sample));
  std::vector<std::int64_t> rows;
  std::vector<std::int64_t> columns;
  if (sample.fields.contains(kMaskRuns)) {
    rows = nearest_lines(before.height, std::max(size.height, 1L), nearest.like_pillow);
    columns = nearest_lines(before.width, std::max(size.width, 1L), nearest.like_pillow);
  }
  move_sample(
      sample, motion, overhang,
      [&](const at::Tensor& pixels, FieldKind kind) {
        return resize(pixels, size, kind == FieldKind::image ? resampling : nearest);
      },
      [&](const RunMask& mask) { return mask.resampled(rows, columns); });
}

Filling filling_for(FieldKind kind, const Filling& filling) {
  if (kind == FieldKind::image) return filling;
  return {{static_cast<double>(filling.label)}, filling.mode};
}

at::Tensor filled_like(const at::Tensor& image, Size size, const std::vector<double>& colour) {
  check_image_size(size);
  // Whole rows copy many times faster than single pixels.
  const at::Tensor row = at::full({size.width, image.size(2)}, colour[0], image.options());
  for (std::int64_t c = 1; c < std::min(std::ssize(colour), image.size(2)); ++c)
    row.select(1, c).fill_(colour[c]);
  return row.repeat({size.height, 1, 1});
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

}  // namespace

at::Tensor pad_image(const at::Tensor& image, const Margins& margins, const Filling& filling) {
  const auto [height, width] = size_of(image);
  const Size size{margins.top + height + margins.bottom, margins.left + width + margins.right};
  check_image_size(size);
  if (filling.mode != Filling::Mode::constant) {
    return image.index_select(1, repeated_lines(margins.left, width, margins.right, filling.mode))
        .index_select(0, repeated_lines(margins.top, height, margins.bottom, filling.mode));
  }
  at::Tensor padded = filled_like(image, size, filling.colour);
  crop(padded, {margins.top, margins.left, {height, width}}).copy_(image);
  return padded;
}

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
  const Size before = size_of(image_of(sample));
  const double x = ratio(std::max(size.width, 1L), before.width);
  const double y = ratio(std::max(size.height, 1L), before.height);
  resize_by(sample, scaling(x, y), size, resampling, overhang);
  at::Tensor& total = sample.fields[kScaleFactor];
  const at::Tensor factors = at::tensor({x, y}, at::kDouble);
  total = total.defined() ? total * factors : factors;
}

void scale_sample(Sample& sample, double factor, Overhang overhang) {
  const auto side = [&](int axis) {
    return static_cast<std::int64_t>(static_cast<double>(image_of(sample).size(axis)) * factor);
  };
  resize_by(sample, scaling(factor, factor), {side(0), side(1)}, {}, overhang);
}

Point scale_factor_of(const Sample& sample) {
  const at::Tensor* factors = sample.fields.find(kScaleFactor);
  return factors ? Point{(*factors)[0].item<double>(), (*factors)[1].item<double>()} : Point{1, 1};
}

void flip_sample(Sample& sample, Flip flip) {
  const Size size = size_of(image_of(sample));
  if (at::Tensor* flips = sample.fields.find(kFlips))
    *flips = flips->logical_xor(at::tensor({flip.horizontal ? 1 : 0, flip.vertical ? 1 : 0}));
  Affine motion = shift_by(flip.horizontal ? size.width : 0, flip.vertical ? size.height : 0);
  if (flip.horizontal) motion[0] = -1;
  if (flip.vertical) motion[4] = -1;
  move_sample(
      sample, motion, Overhang::keep,
      [&](const at::Tensor& pixels, FieldKind /*kind*/) {
        const at::Tensor mirrored = flip.horizontal ? mirror(pixels) : pixels;
        return flip.vertical ? mirrored.flip(0) : mirrored;
      },
      [&](const RunMask& mask) { return mask.flipped(flip.horizontal, flip.vertical, size); });
}

void crop_sample(Sample& sample, const Box& box, Overhang overhang) {
  find_matching_mask(sample);
  move_sample(sample, shift_by(-box.left, -box.top), overhang,
              [&](const at::Tensor& pixels, FieldKind /*kind*/) { return crop(pixels, box); });
}

void pad_sample(Sample& sample, const Margins& margins, const Filling& filling) {
  image_of(sample);
  if (margins == Margins{}) return;
  find_matching_mask(sample);
  move_sample(sample, shift_by(margins.left, margins.top), Overhang::keep,
              [&](const at::Tensor& pixels, FieldKind kind) {
                return pad_image(pixels, margins, filling_for(kind, filling));
              });
}

Affine rotation_about(Point centre, double degrees, double scale) {
  const double cos = scale * std::cos(degrees * (std::numbers::pi / 180));
  const double sin = scale * std::sin(degrees * (std::numbers::pi / 180));
  return {cos, -sin, (1 - cos) * centre.x + sin * centre.y,  //
          sin, cos,  (1 - cos) * centre.y - sin * centre.x};
}

Point middle_of(Size size) { return {ratio(size.width - 1, 2), ratio(size.height - 1, 2)}; }

void require_warping(const Options& transform) {
  if (!has_opencv())
    transform.fail({}, "needs OpenCV\nRemove it, or build Keel where OpenCV is installed.");
}

void warp_sample(Sample& sample, const Warp& warp, const Filling& filling, Overhang overhang) {
  find_matching_mask(sample);
  Affine motion = warp.motion;
  if (warp.minds_half_pixel) {
    motion[2] += (1 - motion[0] - motion[1]) / 2;
    motion[5] += (1 - motion[3] - motion[4]) / 2;
  }
  move_sample(
      sample, motion, overhang,
      [&](const at::Tensor& pixels, FieldKind kind) {
        return warp_image(pixels.contiguous(), warp.motion, warp.size,
                          kind == FieldKind::image ? warp.filter : Resampling::Filter::nearest,
                          filling_for(kind, filling).colour);
      },
      [&](const RunMask& mask) { return warp_mask(mask, warp); });
}

Sample blank_sample(Sample like, Size size, const Filling& filling) {
  keep_instances(like, {});
  move_sample(like, shift_by(0, 0), Overhang::keep, [&](const at::Tensor& pixels, FieldKind kind) {
    return filled_like(pixels, size, filling_for(kind, filling).colour);
  });
  return like;
}

void paste_sample(Sample& canvas, Sample part, std::int64_t top, std::int64_t left,
                  Overhang overhang) {
  find_matching_mask(part);
  const Size whole = size_of(image_of(canvas));
  const Size size = size_of(image_of(part));
  const std::int64_t first_row = std::clamp(top, 0L, whole.height);
  const std::int64_t first_column = std::clamp(left, 0L, whole.width);
  const Size shared{std::clamp(top + size.height, 0L, whole.height) - first_row,
                    std::clamp(left + size.width, 0L, whole.width) - first_column};
  move_sample(part, shift_by(left, top), overhang, [&](const at::Tensor& pixels, FieldKind kind) {
    at::Tensor target = image_of(canvas);
    if (kind == FieldKind::label_map) target = canvas.fields.at(kLabelMap).unsqueeze(2);
    if (shared.height > 0 && shared.width > 0) {
      crop(target, {first_row, first_column, shared})
          .copy_(crop(pixels, {first_row - top, first_column - left, shared}));
    }
    return target;
  });
  append_instances(canvas, part);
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
