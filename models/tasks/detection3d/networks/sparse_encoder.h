#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "models/tasks/detection3d/networks/middle_encoder.h"

namespace keel::detection3d {

/// Sparse 3D convolutions, from the voxels to a bird's-eye-view map.
class SparseEncoder final : public MiddleEncoder {
 public:
  SparseEncoder(const Options& options, const Context& context);

  const Zyx& room() const override { return room_; }
  std::int64_t out_channels() const override { return channels_ * output_grid_[0]; }

  /// Adds the index pairs of all its layers.
  void plan(Sites sites, std::int64_t samples, Fields& batch) const override;
  at::Tensor forward(at::Tensor rows, const Fields& batch,
                     const ForwardContext& context) const override;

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
