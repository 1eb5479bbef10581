#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "models/tasks/detection/networks/image_metas.h"
#include "models/tasks/detection/networks/post_processor.h"
#include "models/tasks/detection/parts.h"
#include "models/nn/init_config.h"
#include "models/necks/neck.h"
#include "models/augment/preprocessor.h"
#include "runtime/model/model.h"

namespace keel::detection {

/// What detectors share: the preprocessor, the backbone and the neck.
class Detector : public Model {
 public:
  Fields collate(std::span<const Sample> samples) const final;
  void pad_for_graphs(Fields& batch) const final { ImageMetas::pad_objects(batch); }
  Fields loss(const Fields& batch, const ForwardContext& context) final;
  Predictions predict(const Fields& batch, const ForwardContext& context) final;
  std::unique_ptr<Task> task(const DataInfo& data) const final { return make_task(data); }
  void initialize(const InitContext& context) final { init_.apply(*this, context); }

 protected:
  Detector(const Options& options, const Context& context);

  /// Of each map that the heads are given.
  std::vector<std::int64_t> channels() const;

 private:
  virtual Fields head_losses(const Features& maps, const ImageMetas& images,
                             const ForwardContext& context) const = 0;
  /// In the original images.
  virtual Detections detect(const Features& maps, const ImageMetas& images,
                            const ForwardContext& context) const = 0;

  Features features(const Fields& batch, const ForwardContext& context) const;

  ImagePreprocessor preprocessor_;
  InitConfig init_;
  std::shared_ptr<Backbone> backbone_;
  std::shared_ptr<Neck> neck_;
};

void register_retinanet(Registry& registry);
void register_faster_rcnn(Registry& registry);

}  // namespace keel::detection
