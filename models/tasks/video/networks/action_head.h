#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "models/losses/cross_entropy.h"
#include "models/nn/linear.h"
#include "runtime/data/dataset.h"

namespace keel::video {

/// MMAction2's CrossEntropyLoss.
class ActionLoss {
 public:
  static constexpr std::string_view kKind = "action loss";
  /// The number of classes.
  using Context = std::int64_t;

  ActionLoss(const Options& options, std::int64_t class_count);

  /// `targets` is [N, classes], with rows that sum to 1.
  at::Tensor operator()(const at::Tensor& logits, const at::Tensor& targets) const;

 private:
  double weight_;
  CrossEntropy entropy_;
};

/// Averages features over time, with dropout, and applies one linear layer. MMAction2's heads
/// differ in their defaults, and in when they average.
class ActionHead final : public Layer {
 public:
  static constexpr std::string_view kKind = "action head";
  struct Context {
    const Registry& registry;
    std::int64_t in_channels;
    const Classes& classes;
  };

  enum class Kind : std::uint8_t { i3d, slowfast, tsn, tsm };

  ActionHead(const Options& options, const Context& context, Kind kind);

  /// Whether it takes the features of single frames.
  bool takes_frames() const { return kind_ == Kind::tsn || kind_ == Kind::tsm; }
  /// The number of frames in a view, if that is not all of a video's.
  std::optional<std::int64_t> view_length() const { return view_length_; }

  void initialize(const InitContext& context) override;
  std::int64_t class_count() const { return class_count_; }

  /// From the features [N, frames, C] of N views to [N, classes] logits, in full precision.
  at::Tensor forward(const at::Tensor& frames, const ForwardContext& context) const;
  Fields loss(const at::Tensor& logits, const at::Tensor& labels) const;
  /// Averages [N, views, classes] logits over the views, after a softmax with `average_clips:
  /// prob`.
  at::Tensor combine_views(const at::Tensor& logits) const;

 private:
  Kind kind_;
  std::optional<std::int64_t> view_length_;
  std::int64_t class_count_;
  std::unique_ptr<ActionLoss> loss_;
  double dropout_;
  double init_std_;
  double smoothing_;
  bool averages_probabilities_;
  std::vector<std::int64_t> ranks_;
  std::shared_ptr<Linear> classifier_;
};

/// For [N, classes] scores, how many classes come before each row's label.
at::Tensor rank_of_labels(const at::Tensor& scores, const at::Tensor& labels);

}  // namespace keel::video
