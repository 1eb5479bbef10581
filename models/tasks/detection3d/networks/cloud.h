#pragma once

#include <span>

#include "models/ops/sparse/voxels.h"
#include "runtime/config/options.h"
#include "runtime/data/sample.h"

namespace keel::detection3d {

/// The `voxel_layer` of a Det3DDataPreprocessor, whose `max_voxels` may differ in training.
VoxelGrid read_grid(const Options& preprocessor, bool is_training);

/// Upstream's modules repeat `voxel_size` and `point_cloud_range`. Refuses any that differ from
/// `grid`.
void require_grid(const Options& part, const VoxelGrid& grid);

/// The P points of a batch, in its V voxels.
struct Cloud {
  /// The points [P, D] float32, and each point's sample, voxel and rank in its voxel as [P] int64.
  at::Tensor points;
  at::Tensor samples;
  at::Tensor voxels;
  at::Tensor ranks;
  /// [V, 3] int64: each voxel's place in the grid, along x, y and z.
  at::Tensor places;
  /// [P, 2] float64: each point's column and row, as fractions of the padded image size. Undefined
  /// if the batch has no images.
  at::Tensor pixels;

  /// Adds this struct's fields to a batch, on the host, after any images. Returns the occupied
  /// voxels, which lie in a grid of size `room`.
  static Sites collate(std::span<const Sample> samples, const VoxelGrid& grid, const Zyx& room,
                       Fields& batch);
  static Cloud of(const Fields& batch);

  /// [P, 3]: each point's place relative to the mean of its voxel's points, or to its centre.
  at::Tensor offsets_from_means(c10::ScalarType dtype) const;
  at::Tensor offsets_from_centres(const VoxelGrid& grid, c10::ScalarType dtype) const;
};

/// The ground truth: boxes [N, G, 7] float32, and labels [N, G] padded with kNoObject.
struct Objects {
  /// What `kOtherClass` becomes, since matching passes over negative labels.
  static constexpr std::int64_t kPastAllClasses = INT32_MAX;

  at::Tensor boxes;
  at::Tensor labels;

  /// Adds nothing if the pipeline loads no annotations, and `of` then throws InputError.
  static void collate(std::span<const Sample> samples, Fields& batch);
  static Objects of(const Fields& batch);
};

}  // namespace keel::detection3d
