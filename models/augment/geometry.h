// The changes of geometry that transforms are made of. Each replaces a sample's image, and moves
// the sample's other fields with it according to their kinds, so one transform serves every task.
#pragma once

#include <cstdint>
#include <vector>

#include "models/augment/field_kinds.h"
#include "models/image/image.h"
#include "models/image/opencv.h"
#include "runtime/config/options.h"

namespace keel {

/// The sample's mask of [height, width] labels, or null. It may be of another size than the image,
/// since test pipelines load it after they resize.
at::Tensor* find_mask(Sample& sample);
/// Like `find_mask`, for a change that needs the mask and the image to have one size. Throws
/// InputError if they do not.
at::Tensor* find_matching_mask(Sample& sample);

/// What becomes of the part of a box that is outside the new image. No box is removed, and
/// no polygon is cut.
enum class Overhang : std::uint8_t { clip, keep };

/// Resizes the sample; a mask takes the nearest labels. Also updates the sample's scale factor,
/// which leads back to the original image.
void resize_sample(Sample& sample, Size size, const Resampling& resampling,
                   Overhang overhang = Overhang::clip);

/// A bilinear resize to the size times `factor`, rounded down. Boxes and points move by the factor
/// itself, as they do in upstream's transforms that mix samples.
void scale_sample(Sample& sample, double factor, Overhang overhang);

/// The width and height of the sample's image over those before it was resized.
Point scale_factor_of(const Sample& sample);

struct Flip {
  bool horizontal;
  bool vertical;
};
/// [2] bool. If a sample has this field, it tells whether the image is now flipped in each way.
inline constexpr const char* kFlips = "flips";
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
  /// The label that fills a mask, as `colour` fills the image.
  std::uint8_t label = 255;
};
at::Tensor pad_image(const at::Tensor& image, const Margins& margins, const Filling& filling);
void pad_sample(Sample& sample, const Margins& margins, const Filling& filling);

/// Any affine change. It needs OpenCV.
struct Warp {
  /// As in OpenCV, a pixel's coordinates are those of its centre.
  Affine motion;
  Size size;
  Resampling::Filter filter = Resampling::Filter::bilinear;
  /// The coordinates of boxes and points start at the image's corner, half a pixel away. Some of
  /// upstream's transforms overlook that.
  bool minds_half_pixel = true;
};

/// Turns clockwise about `centre`, and scales.
Affine rotation_about(Point centre, double degrees, double scale = 1);
/// The middle of an image, in the coordinates of `Warp::motion`.
Point middle_of(Size size);

/// Refuses a transform that warps, in a build without OpenCV.
void require_warping(const Options& transform);

/// Warps the sample. Each box becomes the bounding box of its four warped corners.
void warp_sample(Sample& sample, const Warp& warp, const Filling& filling,
                 Overhang overhang = Overhang::clip);

/// A sample like `like`, but of that size, filled, and without instances.
Sample blank_sample(Sample like, Size size, const Filling& filling);

/// Writes `part` into a `canvas` from `blank_sample`, with its top left corner at that place, which
/// may be outside. The canvas gains its instances.
void paste_sample(Sample& canvas, Sample part, std::int64_t top, std::int64_t left,
                  Overhang overhang);

/// `size` times the factors, rounded as MMCV rounds it.
Size scale_size(Size size, double vertical, double horizontal);
/// The largest size of the same shape whose long and short sides are within those of `bounds`.
Size fit_size(Size size, Size bounds);

/// A box of `size`, or of as much of it as fits, at a random place within `whole`.
Box random_box(Size whole, Size size, Random& random);

}  // namespace keel
