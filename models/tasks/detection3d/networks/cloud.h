#pragma once

#include <span>

#include "models/ops/sparse/voxels.h"
#include "runtime/config/options.h"
#include "runtime/data/sample.h"

namespace keel::detection3d {

/// The `voxel_layer` of a Det3DDataPreprocessor.
VoxelGrid read_grid(const Options& preprocessor);

/// Upstream's parts repeat `voxel_size` and `point_cloud_range`. It refuses any that differ.
void require_grid(const Options& part, const VoxelGrid& grid);

/// The P points of a batch, in its V voxels.
struct Cloud {
  /// [P, D] float32, and [P] int64 for the sample and the voxel of each.
  at::Tensor points;
  at::Tensor samples;
  at::Tensor voxels;
  /// [V, 3] int64: each voxel's place in the grid, along x, y and z.
  at::Tensor places;
  /// [P, 2] float64: each point's column and row, as shares of the batch's images, which have been
  /// padded. Undefined if the batch has none.
  at::Tensor pixels;

  /// Adds these to a batch, on the host, after any images. Returns its voxels, which lie in `room`.
  static Sites collate(std::span<const Sample> samples, const VoxelGrid& grid, const Zyx& room,
                       Fields& batch);
  static Cloud of(const Fields& batch);
};

/// [N, G, 7] float32, and [N, G] with kNoObject after a sample's last.
struct Objects {
  at::Tensor boxes;
  at::Tensor labels;

  /// Adds nothing if the pipeline loads no annotations, and `of` then throws InputError.
  static void collate(std::span<const Sample> samples, Fields& batch);
  static Objects of(const Fields& batch);
};

}  // namespace keel::detection3d
