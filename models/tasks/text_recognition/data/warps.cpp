// Luo et al., 2020, "Learn to Augment: Joint Data Augmentation and Network Optimization for Text
// Recognition". It matches MMOCR's TextRecogGeneralAug.
#include <algorithm>
#include <complex>

#include <ATen/ATen.h>

#include "models/image/image.h"
#include "models/tasks/text_recognition/parts.h"
#include "runtime/data/transform.h"

namespace keel::text_recognition {
namespace {

/// A place in an image, with x as its real part.
using Place = std::complex<double>;

/// A place of the image, and how far it is moved.
struct Handle {
  Place source;
  Place shift;

  Place target() const { return source + shift; }
};

// Where a place of the result comes from: the rotation and scaling that best fits the handles near
// it, as in Schaefer et al., 2006, "Image Deformation Using Moving Least Squares".
Place source_of(Place place, std::vector<Handle> handles) {
  // Upstream passes over the last handle where it lies on the place, and follows any other.
  if (handles.back().target() == place) handles.pop_back();
  double total = 0;
  Place target_mean;
  Place source_mean;
  for (const Handle& handle : handles) {
    if (handle.target() == place) return handle.source;
    const double weight = 1 / std::norm(place - handle.target());
    total += weight;
    target_mean += weight * handle.target();
    source_mean += weight * handle.source;
  }
  target_mean /= total;
  double spread = 0;
  Place fit;
  for (const Handle& handle : handles) {
    const double weight = 1 / std::norm(place - handle.target());
    spread += weight * std::norm(handle.target() - target_mean);
    fit += weight * std::conj(handle.target() - target_mean) * handle.source;
  }
  return source_mean / total + (place - target_mean) * fit / spread;
}

// The warp is exact on a coarse grid. These are the lines of that grid around a row or column, and
// its share of the way between them.
struct GridCell {
  static constexpr std::int64_t kSide = 100;

  GridCell(std::int64_t pixel, std::int64_t length)
      : number(pixel / kSide),
        share(static_cast<double>(pixel % kSide) /
              static_cast<double>(std::min(kSide, length - number * kSide))) {}

  static std::vector<double> lines(std::int64_t length) {
    std::vector<double> places((length - 1) / kSide + 2);
    for (std::int64_t i = 0; double& place : places)
      place = static_cast<double>(std::min(kSide * i++, length - 1));
    return places;
  }

  std::int64_t number;
  double share;
};

template <class Value>
Value blend(Value first, Value second, double share) {
  return first * (1 - share) + second * share;
}

void sample_pixel(const at::TensorAccessor<std::uint8_t, 3>& image, Place place,
                  at::TensorAccessor<std::uint8_t, 1> pixel) {
  const double x = std::clamp(place.real(), 0.0, static_cast<double>(image.size(1) - 1));
  const double y = std::clamp(place.imag(), 0.0, static_cast<double>(image.size(0) - 1));
  const auto along_row = [&](double row, std::int64_t channel) {
    const auto line = image[std::lround(row)];
    return blend<double>(line[std::lround(std::floor(x))][channel],
                         line[std::lround(std::ceil(x))][channel], x - std::floor(x));
  };
  for (std::int64_t channel = 0; channel < image.size(2); ++channel) {
    const double value = blend(along_row(std::floor(y), channel), along_row(std::ceil(y), channel),
                               y - std::floor(y));
    pixel[channel] = static_cast<std::uint8_t>(static_cast<float>(value));
  }
}

at::Tensor warp_by_handles(const at::Tensor& image, const std::vector<Handle>& handles) {
  const auto [height, width] = size_of(image);
  std::vector<std::vector<Place>> moves;
  for (const double y : GridCell::lines(height)) {
    std::vector<Place>& row = moves.emplace_back();
    for (const double x : GridCell::lines(width))
      row.push_back(source_of({x, y}, handles) - Place(x, y));
  }
  at::Tensor result = allocate_image({height, width}, image.size(2));
  const auto from = image.accessor<std::uint8_t, 3>();
  auto to = result.accessor<std::uint8_t, 3>();
  for (std::int64_t y = 0; y < height; ++y) {
    const GridCell row(y, height);
    for (std::int64_t x = 0; x < width; ++x) {
      const GridCell column(x, width);
      const auto along = [&](const std::vector<Place>& line) {
        return blend(line[column.number], line[column.number + 1], column.share);
      };
      const Place move = blend(along(moves[row.number]), along(moves[row.number + 1]), row.share);
      sample_pixel(from, Place(static_cast<double>(x), static_cast<double>(y)) + move, to[y][x]);
    }
  }
  return result;
}

// Bends a text, stretches its parts, and tilts it.
class TextWarps final : public Transform {
 public:
  explicit TextWarps(const Options& /*options*/) {}

  void apply(Sample& sample, Random& random) const override {
    at::Tensor& image = image_of(sample);
    if (image.dtype() != at::kByte) throw InputError("TextRecogGeneralAug needs an image of bytes");
    const Size size = size_of(image);
    const std::int64_t shorter = std::min(size.height, size.width);
    if (shorter >= 20) {
      image = warp_by_handles(image, bending(size, 3 + random.below(4), random));
      image = warp_by_handles(image, stretching(size, 3 + random.below(4), random));
    }
    if (shorter >= 5) image = warp_by_handles(image, tilting(size, random));
  }

 private:
  static double draw(std::int64_t limit, Random& random) {
    return static_cast<double>(random.below(limit));
  }

  // The corners, clockwise, and then the top and bottom of each cut between the `parts`.
  static std::vector<Handle> outline(Size size, std::int64_t parts) {
    const auto width = static_cast<double>(size.width);
    const auto height = static_cast<double>(size.height);
    std::vector<Handle> handles{
        {{0, 0}, {}}, {{width, 0}, {}}, {{width, height}, {}}, {{0, height}, {}}};
    const std::int64_t step = size.width / parts;
    for (std::int64_t i = 1; i < parts; ++i) {
      const auto x = static_cast<double>(i * step);
      handles.insert(handles.end(), {{{x, 0}, {}}, {{x, height}, {}}});
    }
    return handles;
  }

  static double inwards(double place) { return place == 0 ? 1 : -1; }

  static std::vector<Handle> bending(Size size, std::int64_t parts, Random& random) {
    std::vector<Handle> handles = outline(size, parts);
    const std::int64_t limit = size.width / parts / 3;
    const double half = static_cast<double>(limit) / 2;
    for (std::size_t i = 0; auto& [source, shift] : handles) {
      const double x = draw(limit, random);
      const double y = draw(limit, random);
      shift = i++ < 4 ? Place(x * inwards(source.real()), y * inwards(source.imag()))
                      : Place(x - half, y - half);
    }
    return handles;
  }

  static std::vector<Handle> stretching(Size size, std::int64_t parts, Random& random) {
    std::vector<Handle> handles = outline(size, parts);
    const std::int64_t limit = size.width / parts * 4 / 5;
    for (std::size_t i = 4; i < handles.size(); i += 2)
      handles[i].shift = handles[i + 1].shift =
          draw(limit, random) - static_cast<double>(limit) / 2;
    return handles;
  }

  static std::vector<Handle> tilting(Size size, Random& random) {
    std::vector<Handle> handles = outline(size, 1);
    for (auto& [source, shift] : handles)
      shift = {0, draw(size.height / 2, random) * inwards(source.imag())};
    return handles;
  }
};

}  // namespace

void register_warps(Registry& registry) {
  registry.add<Transform, TextWarps>("mmocr.TextRecogGeneralAug");
}

}  // namespace keel::text_recognition
