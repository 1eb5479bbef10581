// The four changes of geometry that transforms are made of. Each replaces a sample's image, and
// moves whatever annotations the sample has with it, so one transform serves every task.
#pragma once

#include <cstdint>
#include <vector>

#include "models/image/image.h"

namespace keel {

/// [3, 4] float64, of a sample with a point cloud: takes (x, y, z, 1) in the current cloud to
/// (column, row, 1) in the current image, times the depth.
inline constexpr const char* kProjection = "lidar2img";

/// The sample's [height, width] labels, or null. It may be of another size than the image, since
/// test pipelines load it after they resize.
at::Tensor* find_mask(Sample& sample);
/// The same, for a change that would part the two if their sizes differed. Throws InputError then.
at::Tensor* find_matching_mask(Sample& sample);

/// What becomes of the part of a box that is outside the new image. No box is removed, and
/// no polygon is cut.
enum class Overhang : std::uint8_t { clip, keep };

/// A mask takes the nearest labels. Also multiplies the sample's scale factor, which leads back to
/// the original image.
void resize_sample(Sample& sample, Size size, const Resampling& resampling,
                   Overhang overhang = Overhang::clip);

/// The width and height of the sample's image over those before it was resized.
Point scale_factor_of(const Sample& sample);

struct Flip {
  bool horizontal;
  bool vertical;
};
void flip_sample(Sample& sample, Flip flip);

/// `box` must be within the image.
void crop_sample(Sample& sample, const Box& box, Overhang overhang = Overhang::clip);

struct Margins {
  std::int64_t left = 0;
  std::int64_t top = 0;
  std::int64_t right = 0;
  std::int64_t bottom = 0;
  bool operator==(const Margins&) const = default;
};
struct Filling {
  /// To the left of `abc`, `edge` puts `aa`, `reflect` puts `cb`, and `symmetric` puts `ba`.
  enum class Mode : std::uint8_t { constant, edge, reflect, symmetric };
  /// One value for each channel, or one for all.
  std::vector<double> colour{0};
  Mode mode = Mode::constant;
  /// What a mask gets in place of the colour.
  std::uint8_t label = 255;
};
void pad_sample(Sample& sample, const Margins& margins, const Filling& filling);

/// `size` times the factors, rounded as MMCV rounds it.
Size scale_size(Size size, double vertical, double horizontal);
/// The largest size of the same shape whose long and short sides are within those of `bounds`.
Size fit_size(Size size, Size bounds);

/// Any place for `size`, or as much of it as fits, within `whole`.
Box random_box(Size whole, Size size, Random& random);

}  // namespace keel
