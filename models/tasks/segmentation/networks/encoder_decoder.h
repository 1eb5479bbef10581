#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "models/necks/neck.h"
#include "models/nn/init_config.h"
#include "models/tasks/segmentation/networks/decode_head.h"
#include "models/tasks/segmentation/networks/preprocessor.h"
#include "models/tasks/segmentation/networks/windows.h"
#include "models/tasks/segmentation/parts.h"
#include "runtime/model/model.h"

namespace keel::segmentation {

/// A backbone, perhaps a neck, a head or a cascade of heads that predicts, and auxiliary heads that
/// only add losses.
class EncoderDecoder final : public Model {
 public:
  EncoderDecoder(const Options& options, const Context& context);

  void initialize(const InitContext& context) override { init_.apply(*this, context); }
  std::unique_ptr<Task> task(const DataInfo& data) const override {
    return make_task(data, class_count(), head_->rules().ignore_index);
  }
  std::int64_t class_count() const override { return head_->rules().class_count; }
  void check_data(const Dataset& dataset, const DataCheck& check) const override;
  Fields collate(std::span<const Sample> samples) const override;
  /// The logits of the main head, at its own resolution.
  Fields raw_outputs(const Fields& batch, const ForwardContext& context) const override;
  Fields loss(const Fields& batch, const ForwardContext& context) override;
  Predictions predict(const Fields& batch, const ForwardContext& context) override;
  /// It sees an image whole, and leaves a sliding window to its user.
  Deployment deployment(const DeploymentOptions& options) const override;

 private:
  void add_heads(const Options& options, const Context& context);
  Features features(const at::Tensor& images, const ForwardContext& context) const;
  at::Tensor logits_of(const at::Tensor& images, const ForwardContext& context) const;
  /// Calls `use` with each image's [C, H, W] logits, at its file's size.
  void for_each_image(const Fields& batch, const ForwardContext& context,
                      const std::function<void(const at::Tensor&)>& use) const;
  /// For each image, the logits of its views' mean probabilities.
  std::vector<at::Tensor> average_views(const Fields& batch, const ForwardContext& context) const;
  /// The label of each pixel of [..., C, H, W] logits.
  at::Tensor labels_of(const at::Tensor& logits) const;
  /// Fills in the labels of whole images, without the logits at their size.
  void label_on_cpu(const Fields& batch, const ForwardContext& context,
                    const Fields& predictions) const;
  /// Turns one image's [C, H, W] logits into its entry in `predictions`.
  void decide(const at::Tensor& logits, std::int64_t image, const Fields& predictions) const;

  Preprocessor preprocessor_;
  Windows windows_;
  InitConfig init_;
  std::shared_ptr<Backbone> backbone_;
  std::shared_ptr<Neck> neck_;
  /// The heads, by the prefixes of their losses. The last of the cascade gives the answer.
  Named<std::shared_ptr<DecodeHead>> cascade_;
  Named<std::shared_ptr<DecodeHead>> auxiliary_;
  std::shared_ptr<DecodeHead> head_;
};

}  // namespace keel::segmentation
