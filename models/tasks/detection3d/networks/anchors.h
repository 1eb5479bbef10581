// 3D anchors, and the coder that describes boxes relative to them.
#pragma once

#include <cstdint>
#include <vector>

#include <ATen/core/Tensor.h>

#include "runtime/config/registry.h"

namespace keel::detection3d {

/// Anchor3DRangeGenerator: in each cell of a map, an anchor of each size at each rotation.
class AnchorGrid {
 public:
  static constexpr std::string_view kKind = "3D anchor generator";
  using Context = NoContext;

  /// AlignedAnchor3DRangeGenerator cuts each range into cells, and puts anchors at their centres.
  AnchorGrid(const Options& options, bool is_centred);

  std::int64_t size_count() const { return std::ssize(sizes_); }
  std::int64_t per_cell() const { return size_count() * std::ssize(rotations_); }

  /// A length, a width and a height.
  const std::vector<double>& size(std::int64_t number) const { return sizes_[number]; }

  /// [cells, sizes, rotations, 7] float32, on the map's device. A model's maps all have one size.
  const at::Tensor& over(const at::Tensor& map) const;

 private:
  bool is_centred_;
  std::vector<std::vector<double>> sizes_;
  std::vector<std::vector<double>> ranges_;  // For each size, its first and last position.
  std::vector<double> rotations_;
  mutable at::Tensor anchors_;
};

/// DeltaXYZWLHRBBoxCoder. Shapes are [..., 7], and broadcast.
struct CuboidCoder {
  static constexpr std::string_view kKind = "3D box coder";
  using Context = NoContext;

  explicit CuboidCoder(const Options& options) { options.supports_only("code_size", "7"); }

  static at::Tensor encode(const at::Tensor& anchors, const at::Tensor& boxes);
  static at::Tensor decode(const at::Tensor& anchors, const at::Tensor& codes);
};

/// [..., 4]: the boxes in the bird's-eye view, each rotated to the nearer axis.
at::Tensor nearest_rectangles(const at::Tensor& boxes);

}  // namespace keel::detection3d
