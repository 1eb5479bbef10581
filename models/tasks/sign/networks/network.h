#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "models/augment/preprocessor.h"
#include "models/tasks/sign/networks/stream.h"
#include "models/tasks/sign/networks/visual_head.h"

namespace keel::sign {

/// One head's logits for a batch, and each video's number of time steps before padding.
struct Reading {
  at::Tensor logits;
  at::Tensor steps;
};

/// SLRT's RecognitionNetwork: a stream of frames, a stream of keypoints, or both with a joint head.
class Network final : public Layer {
 public:
  Network(const Options& options, const DataInfo& data);

  void initialize(const InitContext& context) override;
  bool sees_pixels() const { return branches_.contains("rgb"); }
  bool sees_keypoints() const { return branches_.contains("keypoint"); }

  /// The heads' outputs, under "rgb", "keypoint" and "fuse". The last in each list is the main
  /// head's. In training, the pyramid's heads come before it.
  Named<std::vector<Reading>> forward(const Fields& batch, const ForwardContext& context) const;

 private:
  struct Branch {
    std::shared_ptr<Stream> stream;
    /// The lateral connections into this stream, after each block but the last. There may be none.
    std::vector<std::shared_ptr<Lateral>> laterals{};
    std::vector<std::shared_ptr<VisualHead>> heads{};
    /// The single-stream run to start from, and the names that the stream and its head have there.
    std::optional<WeightSource> start{};
    std::string suffix{};
  };

  void add_branch(const std::string& name, const Options& options, const DataInfo& data,
                  Layer* pair);
  at::Tensor start_stream(const std::string& name, const Fields& batch,
                          const ForwardContext& context) const;
  /// The map after each block, for each branch.
  std::vector<std::vector<at::Tensor>> run_streams(const Fields& batch,
                                                   const ForwardContext& context) const;

  S3dStyle style_;
  double sigma_;
  ImagePreprocessor preprocessor_;
  Named<Branch> branches_;
  std::shared_ptr<VisualHead> joint_head_;
};

}  // namespace keel::sign
