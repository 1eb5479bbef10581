#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "models/nn/init_config.h"
#include "models/tasks/detection/networks/post_processor.h"
#include "models/tasks/detection/networks/regression.h"
#include "runtime/model/model.h"

namespace keel::detection {

/// How a dense head's output is cut down: to the `nms_pre` best of each level, and then by NMS.
struct TopCandidates {
  TopCandidates(const Options& options, PostProcessor::Keys keys)
      : per_level(options.get_or<std::int64_t>("nms_pre", -1, {-1, 1e9})),
        post_processor(options, keys) {}

  std::int64_t per_level;
  PostProcessor post_processor;
};

/// The parts of a dense head that it makes itself, where other heads read them from the config.
struct FixedParts {
  std::unique_ptr<PriorGenerator> priors{};
  std::unique_ptr<Assigner> assigner{};
  std::unique_ptr<BoxCoder> coder{};
};

/// A head that predicts a class and a box for every anchor or point of a pyramid.
///
/// A subclass adds its layers and says what they make of one level. This base does the rest with
/// the prior generator, assigner, box coder and losses that the config names.
class DenseHead : public Layer {
 public:
  static constexpr std::string_view kKind = "dense head";
  using Context = HeadContext;

  struct Output {
    Priors priors;
    /// [N, A, C], in the precision of activations.
    at::Tensor logits;
    /// [N, A, 4], in the precision of weights.
    at::Tensor deltas;
    /// [N, A] logits that rate each box, such as centerness, or undefined.
    at::Tensor quality;
    /// [N, A, E]: what else the head predicts at each prior, or undefined.
    at::Tensor extras;
    /// [N, P, H, W]: the maps that a head with masks makes them from.
    at::Tensor prototypes{};
  };

  virtual ImageMetas::Extras extras() const { return {}; }
  virtual Json mask_notes() const { return {}; }
  virtual Output forward(const Features& maps, const ForwardContext& context) const;

  /// This base gives `loss_cls` and `loss_bbox`, each divided by the sampler's count.
  virtual Fields loss(const Output& output, const ImageMetas& images,
                      const ForwardContext& context) const;

  /// The `most` best pairs of prior and class on each level, or all if that is not positive. With
  /// `label_by_level`, a box's label is its level.
  Detections best(const Output& output, const ImageMetas& images, std::int64_t most,
                  bool label_by_level) const;

  /// The final boxes, in the original images. This base takes them from `best`.
  virtual Detections detect(const Output& output, const ImageMetas& images,
                            const TopCandidates& top) const;

  /// Refuses training data whose boxes cannot be matched with any anchor.
  void check_data(const Dataset& dataset, const DataCheck& check) const;

  std::int64_t class_count() const { return classes_; }
  void initialize(const InitContext& context) final {
    init_.apply(*this, context, [&] { set_starting_biases(); });
  }

 protected:
  /// `defaults` fill in the sections that the config leaves out, including `train_cfg.assigner`,
  /// and `init` is the default `init_cfg`.
  DenseHead(const Options& options, const Context& context, const Defaults& defaults,
            std::string_view init, FixedParts fixed = {});

  /// A distance of e^30 pixels is far past any image, and its square is still finite in float32.
  static constexpr double kMostExponent = 30;

  static std::int64_t read_prediction_kernel(const Options& options, std::int64_t fallback);
  /// These refuse a `loss_bbox` that compares codes, and a `loss_cls` that only learns 0 and 1.
  void require_overlap_loss(const Options& options) const;
  void require_quality_loss(const Options& options) const;

  /// One level's outputs, as [N, priors in a cell x values, H, W] maps.
  struct LevelMaps {
    at::Tensor logits;
    at::Tensor deltas;
    at::Tensor quality{};
    at::Tensor extras{};
  };

  /// The widths that a subclass gives its layers.
  struct Channels {
    std::int64_t in;
    std::int64_t hidden;
    std::int64_t logits;
    std::int64_t deltas;
  };
  const Channels& channels() const { return channels_; }

  /// Which rows of the classification layer belong to which class.
  ClassRows logit_rows() const {
    return {{priors_->per_cell(), ClassRows::kClasses}, class_loss_->uses_sigmoid() ? 0 : 1};
  }

  const PriorGenerator& priors() const { return *priors_; }
  const Regression& regression() const { return regression_; }
  const TargetBuilder& target_builder() const { return target_builder_; }

  Targets targets_for(const Output& output, const ImageMetas& images,
                      const ForwardContext& context) const;
  /// Leaves out as many of the candidates without an object as can be done without a wait.
  Targets objects_among(const Targets& targets, const ImageMetas& images) const;
  /// An object's class should score 1, or else its entry of `qualities` [N, S].
  at::Tensor class_loss(const Output& output, const Targets& targets, const at::Tensor& count,
                        const at::Tensor& qualities = {}) const;

 private:
  virtual void set_starting_biases() const {}
  /// [N, A]: the priors that take part in training.
  virtual at::Tensor usable(const Priors& priors, const ImageMetas& images) const {
    return priors.usable(images, border_);
  }
  virtual LevelMaps forward_level(const at::Tensor& map, std::size_t level,
                                  const ForwardContext& context) const = 0;

  InitConfig init_;
  std::int64_t classes_;
  std::unique_ptr<PriorGenerator> priors_;
  std::unique_ptr<ClassLoss> class_loss_;
  Regression regression_;
  TargetBuilder target_builder_;
  double border_;
  Channels channels_;
};

}  // namespace keel::detection
