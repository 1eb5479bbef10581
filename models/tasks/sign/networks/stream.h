#pragma once

#include <memory>
#include <vector>

#include "models/tasks/sign/networks/s3d.h"

namespace keel::sign {

/// S3D, and perhaps a pyramid that carries its last block's map back to the two before.
class Stream final : public Layer {
 public:
  Stream(const Options& options, std::int64_t in_channels, const S3dStyle& style, bool has_pyramid);

  const S3d& backbone() const { return *backbone_; }
  /// The channels of each tensor that `levels` returns.
  std::vector<std::int64_t> out_channels() const;

  /// Spatial means [N, T, C], given the map after each block: the pyramid's two levels if `all`,
  /// and then the last block's.
  std::vector<at::Tensor> levels(const std::vector<at::Tensor>& maps, bool all,
                                 const ForwardContext& context) const;

 private:
  class Enlarger;

  std::shared_ptr<S3d> backbone_;
  std::vector<std::shared_ptr<Enlarger>> enlargers_;
};

/// Adds one stream's map to the other's, which is twice or half as high and as wide.
class Lateral final : public Layer {
 public:
  Lateral(std::int64_t channels, const Triple& kernel, bool enlarges);

  void initialize(const InitContext& context) override;
  at::Tensor forward(const at::Tensor& own, const at::Tensor& other,
                     const ForwardContext& context) const;

 private:
  bool enlarges_;
  std::shared_ptr<Conv3d> conv_;
};

}  // namespace keel::sign
