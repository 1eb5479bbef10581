#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "models/losses/head_losses.h"
#include "models/nn/defaults.h"
#include "models/tasks/detection/networks/assigner.h"
#include "models/tasks/detection/networks/post_processor.h"
#include "runtime/data/dataset.h"
#include "runtime/model/layer.h"

namespace keel::detection {

/// What Q queries predict in each of N images.
struct Guesses {
  /// [N, Q, C], with the background last under a softmax.
  at::Tensor logits;
  /// [N, Q, 4]: centred boxes, in shares of the image's sides.
  at::Tensor boxes;

  Guesses queries(std::int64_t first, std::int64_t count) const {
    return {logits.narrow(1, first, count), boxes.narrow(1, first, count)};
  }
};

/// A head that makes one object, or none, of each of a decoder's queries.
class QueryHead : public Layer {
 public:
  static constexpr std::string_view kKind = "query head";
  struct Context {
    const Registry& registry;
    const Classes& classes;
    std::int64_t width;
    /// How many layers of the transformer it predicts from.
    std::size_t depth;
    Options train_cfg;
    Options test_cfg;
  };

  /// What it makes of the `tokens` [N, Q, width] of one layer, in the weights' precision.
  virtual at::Tensor logits(std::size_t layer, const at::Tensor& tokens,
                            const ForwardContext& context) const = 0;
  /// The logits of the boxes, or changes to them.
  virtual at::Tensor deltas(std::size_t layer, const at::Tensor& tokens,
                            const ForwardContext& context) const = 0;

  /// Matches each set of guesses with the objects, and gives its three losses. Their names start
  /// with the set's.
  Fields matching_losses(const Named<Guesses>& sets, const ImageMetas& images) const;
  /// Adds the losses of guesses whose `matches` [N, Q] are known. Those that are kExcluded take no
  /// part.
  void add_losses(const std::string& prefix, const Guesses& guesses, const at::Tensor& matches,
                  const ImageMetas& images, Fields& losses) const;
  /// The `max_per_img` best, in the original images.
  Detections detect(const Guesses& guesses, const ImageMetas& images) const;

  std::int64_t class_count() const { return classes_; }
  /// What upstream's names of losses start with, for that layer among a decoder's `depth`.
  static std::string loss_prefix(std::size_t layer, std::size_t depth) {
    return layer + 1 == depth ? "" : fmt::format("d{}.", layer);
  }

 protected:
  /// `defaults` fill in the sections that the config leaves out, including `train_cfg.assigner`.
  QueryHead(const Options& options, const Context& context, const Defaults& defaults);

  std::int64_t logit_count() const { return classes_ + (class_loss_->uses_sigmoid() ? 0 : 1); }
  ClassRows logit_rows() const { return {.background = logit_count() - classes_}; }
  /// How many hidden layers the boxes go through.
  std::int64_t box_depth() const { return box_depth_; }

 private:
  std::int64_t classes_;
  std::int64_t box_depth_;
  std::int64_t most_;
  std::unique_ptr<Assigner> assigner_;
  std::unique_ptr<ClassLoss> class_loss_;
  std::unique_ptr<BoxLoss> box_loss_;
  std::unique_ptr<BoxLoss> overlap_loss_;
  /// With a `class_weight`: the weights of an object and of the background.
  std::optional<std::pair<double, double>> weights_;
};

}  // namespace keel::detection
