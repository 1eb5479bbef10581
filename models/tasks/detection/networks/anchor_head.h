#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "models/tasks/detection/networks/priors.h"
#include "models/tasks/detection/networks/regression.h"
#include "models/tasks/detection/networks/post_processor.h"
#include "models/nn/init_config.h"
#include "runtime/model/model.h"

namespace keel::detection {

/// A head that gives a class and a box for every anchor of a pyramid.
class AnchorHead : public Layer {
 public:
  static constexpr std::string_view kKind = "dense head";
  using Context = HeadContext;

  struct Output {
    Anchors anchors;
    /// [N, A, C], in the precision of activations.
    at::Tensor logits;
    /// [N, A, 4], in that of weights.
    at::Tensor deltas;
  };

  struct Losses {
    at::Tensor of_classes;
    at::Tensor of_boxes;
  };

  Output forward(const Features& maps, const ForwardContext& context) const;
  Losses loss(const Output& output, const ImageMetas& images, const ForwardContext& context) const;
  /// The `most` best pairs of anchor and class on each level, or all if that is not positive. With
  /// `label_by_level`, a box's label is its level.
  Detections best(const Output& output, const ImageMetas& images, std::int64_t most,
                  bool label_by_level) const;

  /// Refuses training data whose boxes no anchor could be matched with.
  void check_data(const Dataset& dataset, const DataCheck& check) const;

  std::int64_t class_count() const { return classes_; }
  void initialize(const InitContext& context) override { init_.apply(*this, context); }

 protected:
  /// `anchors` and `init` stand in, in YAML, for its `anchor_generator` and `init_cfg`.
  AnchorHead(const Options& options, const Context& context, std::string_view anchors,
             std::string_view init);

  struct Channels {
    std::int64_t in;
    std::int64_t hidden;
    std::int64_t logits;
    std::int64_t deltas;
  };
  const Channels& channels() const { return channels_; }
  /// Of the layer that gives the logits.
  ClassRows logit_rows() const {
    return {{anchors_->per_cell(), ClassRows::kClasses}, class_loss_->uses_sigmoid() ? 0 : 1};
  }

 private:
  AnchorHead(const Options& options, const Context& context, const Defaults& defaults,
             std::string_view init);

  /// One level's logits and deltas, as maps.
  virtual std::pair<at::Tensor, at::Tensor> forward_level(const at::Tensor& map,
                                                          const ForwardContext& context) const = 0;

  InitConfig init_;
  std::int64_t classes_;
  std::unique_ptr<AnchorGenerator> anchors_;
  std::unique_ptr<ClassLoss> class_loss_;
  Regression regression_;
  TargetBuilder teacher_;
  double border_;
  Channels channels_;
};

/// How an anchor head's output is cut down: to the best of each level, and then among those.
struct Shortlist {
  Shortlist(const Options& options, PostProcessor::Keys keys)
      : per_level(options.get_or<std::int64_t>("nms_pre", -1, {-1, 1e9})),
        selection(options, keys) {}

  std::int64_t per_level;
  PostProcessor selection;
};

}  // namespace keel::detection
