#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "models/augment/batch_augment.h"
#include "models/augment/preprocessor.h"
#include "models/necks/neck.h"
#include "models/nn/init_config.h"
#include "models/tasks/detection/networks/image_metas.h"
#include "models/tasks/detection/networks/post_processor.h"
#include "models/tasks/detection/parts.h"
#include "runtime/model/model.h"

namespace keel::detection {

/// What detectors share: the preprocessor, the backbone and the neck.
class Detector : public Model {
 public:
  void add_targets(Sample& sample) const final;
  Fields collate(std::span<const Sample> samples) const final;
  void augment_batch(Fields& batch, const BatchDraw& draw) const final;
  void pad_for_graphs(Fields& batch) const final { ImageMetas::pad_objects(batch); }
  Fields raw_outputs(const Fields& batch, const ForwardContext& context) const final;
  Fields loss(const Fields& batch, const ForwardContext& context) final;
  Predictions predict(const Fields& batch, const ForwardContext& context) final;
  Deployment deployment(const DeploymentOptions& options) const final;
  std::unique_ptr<Task> task(const DataInfo& data) const final {
    return make_task(data, class_count());
  }
  void initialize(const InitContext& context) final {
    init_.apply(*this, context, [&] { adjust_starting_weights(context.key); });
  }

 protected:
  Detector(const Options& options, const Context& context);

  /// The channels of each map that the heads are given.
  std::vector<std::int64_t> channels() const;

 private:
  /// How to read an exported file's masks, for its metadata. It is null in a model without masks.
  virtual Json mask_notes() const { return {}; }
  virtual void adjust_starting_weights(RandomKey /*key*/) const {}
  virtual ImageMetas::Extras extras() const = 0;
  virtual Fields head_outputs(const Features& maps, const ImageMetas& images,
                              const ForwardContext& context) const = 0;
  virtual Fields head_losses(const Features& maps, const ImageMetas& images,
                             const ForwardContext& context) const = 0;
  /// The final boxes, in the coordinates of the original images.
  virtual Detections detect(const Features& maps, const ImageMetas& images,
                            const ForwardContext& context) const = 0;

  Features features(const Fields& batch, const ForwardContext& context) const;

  ImagePreprocessor preprocessor_;
  bool pads_masks_;
  std::vector<std::unique_ptr<BatchAugment>> batch_augments_;
  InitConfig init_;
  std::shared_ptr<Backbone> backbone_;
  std::shared_ptr<Neck> neck_;
};

/// Upstream has a class for each detector, such as RetinaNet or FCOS. Here they are all names of
/// one class. `default_head` is used if `bbox_head` has no `type`.
void add_single_stage_detector(Registry& registry, std::string_view name,
                               std::string_view default_head);
void add_two_stage_detector(Registry& registry, std::string_view name);

void register_atss(Registry& registry);
void register_fcos(Registry& registry);
void register_gfl(Registry& registry);
void register_retinanet(Registry& registry);
void register_rtmdet(Registry& registry);
void register_rtmdet_ins(Registry& registry);
void register_yolox(Registry& registry);
void register_dynamic_assigners(Registry& registry);

void register_rpn_head(Registry& registry);
void register_roi_heads(Registry& registry);

void register_detr(Registry& registry);
void register_dino(Registry& registry);
void register_hungarian_assigner(Registry& registry);

void register_batch_sizes(Registry& registry);

}  // namespace keel::detection
