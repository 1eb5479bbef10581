#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "models/backbones/backbone.h"
#include "models/tasks/detection/networks/image_metas.h"

namespace keel::detection {

/// The A anchors or points of a pyramid, ordered by level, row, column and shape.
struct Priors {
  /// [A, 4]. A point is a box without size.
  at::Tensor boxes;
  /// [A, 2]: the left and top of each prior's cell.
  at::Tensor cells;
  /// [A] int64: each prior's level.
  at::Tensor levels;
  /// [A]: each prior's stride.
  at::Tensor strides;
  std::vector<std::int64_t> per_level;

  /// [N, A]: whether a prior lies in each image, and not in the batch's padding. With a `border` of
  /// 0 or more, it must also reach no further than that beyond the image.
  at::Tensor usable(const ImageMetas& images, double border) const;

  /// [A]: each prior's entry of `values`, which has one for each level.
  at::Tensor by_level(const std::vector<double>& values) const;
};

/// Repeats a few shapes over the cells of each level. A subclass says what the shapes are.
class PriorGenerator {
 public:
  static constexpr std::string_view kKind = "prior generator";
  struct Context {
    std::int64_t levels;
  };

  virtual ~PriorGenerator() = default;

  const std::vector<double>& strides() const { return strides_; }
  std::int64_t per_cell() const { return shapes_.front().size(0); }

  /// The greatest IoU that any prior could have with a box of that size, wherever it lies.
  double best_overlap(double width, double height) const;

  /// The priors of these maps, on their device. They are cached for recent map sizes.
  Priors over(const Features& maps, c10::ScalarType dtype) const;

 protected:
  /// Reads `strides`. The default is `fallback`, and if that is empty the key is required.
  PriorGenerator(const Options& options, const Context& context,
                 std::vector<std::int64_t> fallback = {});

  /// Adds a level. `shapes` [K, 4] are the priors of its first cell.
  void add_level(at::Tensor shapes) { shapes_.push_back(std::move(shapes)); }

 private:
  Priors lay_out(const Features& maps, c10::ScalarType dtype) const;

  std::vector<double> strides_;
  std::vector<at::Tensor> shapes_;
  mutable std::map<std::vector<std::int64_t>, Priors> recent_;
};

/// Boxes of several scales and aspect ratios.
class AnchorGenerator final : public PriorGenerator {
 public:
  AnchorGenerator(const Options& options, const Context& context);
};

/// MlvlPointGenerator: one point in each cell, `offset` strides from its corner.
class PointGenerator final : public PriorGenerator {
 public:
  PointGenerator(const Options& options, const Context& context, double offset,
                 std::vector<std::int64_t> default_strides = {});
};

}  // namespace keel::detection
