// Pictures of samples, for `trainer check`, and of predictions.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "models/image/image.h"
#include "models/image/run_mask.h"
#include "runtime/data/dataset.h"

namespace keel {

/// The sides of a loaded sample's image: in its file, if it has one, and as the model's input.
Measurements measure_image(const Sample& sample);

/// The bytes of a PNG file, from a grey or BGR image of bytes.
std::string png_file_of(const at::Tensor& pixels);

/// A copy of a sample's image to draw on, for people to look at. A small one is enlarged by a whole
/// factor, so that its writing can be read. Places are in the pixels of the sample's image.
class Picture {
 public:
  /// `class_names` may be empty, and then classes go by their numbers. A side past `longest_side`
  /// is shrunk to it.
  Picture(const at::Tensor& image, std::vector<std::string> class_names,
          std::int64_t longest_side = kMaxPixels);

  /// Draws a rectangle in the colour of the class, or in grey if it is `ignored`.
  void frame(Point top_left, Point bottom_right, std::int64_t label, bool ignored = false);
  /// Draws a polygon, in the colours that `frame` uses.
  void outline(std::span<const Point> corners, std::int64_t label, bool ignored = false);
  /// Tints each pixel with the colour of its class, and stripes those of `ignored`, and names
  /// the larger regions. `labels` is [H, W] uint8, and is stretched over the image.
  void tint(const at::Tensor& labels, std::int64_t ignored);
  /// Tints an object's pixels with the colour of its class, and draws its edge.
  void shade(const RunMask& mask, std::int64_t label, bool ignored = false);
  /// Draws the name of the class, moved into the picture if need be. A build without OpenCV has no
  /// font, and draws nothing.
  void caption(Point bottom_left, std::int64_t label, bool ignored = false);
  void caption_with_score(Point bottom_left, std::int64_t label, double score);
  /// Adds a strip at the bottom with that text, in which `?` stands for what is not ASCII.
  void subtitle(std::string_view text);

  const at::Tensor& pixels() const { return pixels_; }
  std::string to_png() const { return png_file_of(pixels_); }

 private:
  /// The pixel nearest to a place, such that an area of `size` from there is in the picture.
  Box place(Point point, Size size) const;
  std::string legible_name(std::int64_t label) const;
  void write(Point bottom_left, const std::string& text, const at::Tensor& colour);

  std::vector<std::string> class_names_;
  double zoom_;
  at::Tensor pixels_;
};

}  // namespace keel
