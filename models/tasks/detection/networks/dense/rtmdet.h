// Lyu et al., 2022, "RTMDet: An Empirical Study of Designing Real-Time Object Detectors". It
// matches MMDetection's RTMDetSepBNHead.
#pragma once

#include <memory>
#include <string>

#include "models/tasks/detection/networks/dense/dense_head.h"
#include "models/tasks/detection/networks/tower.h"

namespace keel::detection {

/// A head whose levels may share the towers' convolutions, and have their own normalisations and
/// outputs. A class's score is the IoU of its box.
class RtmdetHead : public DenseHead {
 public:
  RtmdetHead(const Options& options, const Context& context);

  Fields loss(const Output& output, const ImageMetas& images,
              const ForwardContext& context) const override;

 protected:
  /// What differs in the head that also predicts masks.
  struct Variant {
    ConvModuleConfig convs;
    /// The outputs at each prior that make its mask, or 0.
    std::int64_t mask_weights = 0;
  };
  RtmdetHead(const Options& options, const Context& context, const Variant& variant);

  /// `loss_cls` and `loss_bbox`.
  Fields box_losses(const Output& output, const Targets& targets, const ImageMetas& images) const;

 private:
  enum class Distances : std::uint8_t { plain, exponential, positive };

  std::shared_ptr<MapLayers> make_towers(const Options& options, const ConvModuleConfig& convs,
                                         bool shares_convs) const;
  std::shared_ptr<MapLayers> add_outputs(const std::string& name, std::int64_t width,
                                         std::int64_t kernel_size);

  void set_starting_biases() const final;
  LevelMaps forward_level(const at::Tensor& map, std::size_t level,
                          const ForwardContext& context) const final;

  Distances distances_ = Distances::positive;
  std::shared_ptr<MapLayers> class_towers_;
  std::shared_ptr<MapLayers> box_towers_;
  std::shared_ptr<MapLayers> mask_towers_;
  std::shared_ptr<MapLayers> classes_;
  std::shared_ptr<MapLayers> boxes_;
  std::shared_ptr<MapLayers> mask_weights_;
  std::shared_ptr<MapLayers> objectness_;
};

}  // namespace keel::detection
