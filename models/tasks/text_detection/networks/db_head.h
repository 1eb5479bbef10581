#pragma once

#include <memory>
#include <string_view>

#include "models/nn/init_config.h"
#include "models/tasks/text_detection/networks/db_loss.h"
#include "models/tasks/text_detection/networks/db_postprocessor.h"

namespace keel::text_detection {

/// DBHead: two branches that each upsample by 4. One predicts the probability map of text cores
/// (shrunk text regions), and the other the threshold map.
class DbHead final : public Layer {
 public:
  static constexpr std::string_view kKind = "text detection head";
  struct Context {
    const Registry& registry;
    std::int64_t in_channels;
  };

  DbHead(const Options& options, const Context& context);

  void initialize(const InitContext& context) override { init_.apply(*this, context); }
  const DbTargets& targets() const { return loss_->targets(); }
  const DbPostprocessor& postprocessor() const { return postprocessor_; }

  Fields loss(const at::Tensor& features, const Fields& batch, const ForwardContext& context) const;
  /// The probability map, [N, H, W].
  at::Tensor probabilities(const at::Tensor& features, const ForwardContext& context) const;

 private:
  class Branch;

  InitConfig init_;
  std::unique_ptr<DbLoss> loss_;
  DbPostprocessor postprocessor_;
  std::shared_ptr<Branch> cores_;
  std::shared_ptr<Branch> thresholds_;
};

}  // namespace keel::text_detection
