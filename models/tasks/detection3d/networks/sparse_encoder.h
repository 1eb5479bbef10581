#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "models/ops/sparse/voxels.h"
#include "runtime/config/registry.h"
#include "runtime/model/layer.h"

namespace keel::detection3d {

/// Sparse 3D convolutions, from the voxels to a bird's-eye-view map.
class SparseEncoder final : public Layer {
 public:
  static constexpr std::string_view kKind = "middle encoder";
  struct Context {
    const VoxelGrid& grid;
    std::int64_t in_channels;
  };

  SparseEncoder(const Options& options, const Context& context);

  /// The grid that its input lies in: `sparse_shape`.
  const Zyx& room() const { return room_; }
  std::int64_t out_channels() const { return channels_ * output_grid_[0]; }

  /// Adds the index pairs of all its layers to a batch of that many samples, on the host.
  void plan(Sites sites, std::int64_t samples, Fields& batch) const;

  /// Turns the voxel features `rows` [V, C] into a map [N, C, y, x].
  at::Tensor forward(at::Tensor rows, const Fields& batch, const ForwardContext& context) const;

 private:
  class Block;

  /// The kernel geometry that consecutive blocks share. A submanifold convolution keeps its sites.
  struct Wiring {
    SparseKernel kernel;
    bool is_submanifold;
  };

  void add_block(Layer& owner, const std::string& name, std::int64_t channels, const Wiring& wiring,
                 const Options& options);

  Zyx room_;
  Zyx output_grid_;
  std::int64_t channels_;
  std::vector<Wiring> wirings_;
  std::vector<std::pair<std::shared_ptr<Block>, std::size_t>> blocks_;  // Each with its wiring.
};

}  // namespace keel::detection3d
