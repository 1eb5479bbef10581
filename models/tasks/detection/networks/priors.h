#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "models/backbones/backbone.h"
#include "models/tasks/detection/networks/image_metas.h"

namespace keel::detection {

/// The A anchors of a pyramid, by level, then row, column and shape.
struct Anchors {
  /// [A, 4].
  at::Tensor boxes;
  /// [A, 2]: the left and top of the cell that each belongs to.
  at::Tensor cells;
  std::vector<std::int64_t> per_level;

  /// [N, A]: those that belong to each image, and not to the padding that the batch gave it. With a
  /// `border` of 0 or more, they must also reach no further than that beyond the image.
  at::Tensor usable(const ImageMetas& images, double border) const;
};

class AnchorGenerator {
 public:
  static constexpr std::string_view kKind = "anchor generator";
  struct Context {
    std::int64_t levels;
  };

  AnchorGenerator(const Options& options, const Context& context);

  std::int64_t per_cell() const { return shapes_.front().size(0); }
  /// The greatest IoU that any anchor could have with a box of that size, wherever it lies.
  double best_overlap(double width, double height) const;

  /// On the maps' device. Those of recent sizes are kept.
  Anchors over(const Features& maps, c10::ScalarType dtype) const;

 private:
  Anchors lay_out(const Features& maps, c10::ScalarType dtype) const;

  std::vector<std::int64_t> strides_;
  /// For each level, the anchors of its first cell.
  std::vector<at::Tensor> shapes_;
  mutable std::map<std::vector<std::int64_t>, Anchors> recent_;
};

}  // namespace keel::detection
