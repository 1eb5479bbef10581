#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "models/nn/init_config.h"
#include "runtime/data/dataset.h"

namespace keel::classification {

class Loss {
 public:
  static constexpr std::string_view kKind = "classification loss";
  struct Context {
    std::int64_t class_count;
  };

  virtual ~Loss() = default;
  /// The mean loss of [N, classes] logits. `targets` are [N] labels or [N, classes] probabilities.
  virtual at::Tensor forward(const at::Tensor& logits, const at::Tensor& targets) const = 0;
};

/// Turns a batch's pooled features into logits, and logits into a loss.
class Head : public Layer {
 public:
  static constexpr std::string_view kKind = "classification head";
  struct Context {
    const Registry& registry;
    std::int64_t in_channels;
    const Classes& classes;
  };

  std::int64_t class_count() const { return class_count_; }
  void initialize(const InitContext& context) override { init_.apply(*this, context); }

  virtual at::Tensor forward(const at::Tensor& features, const ForwardContext& context) const = 0;
  /// Returns `loss` and, with `cal_acc`, the top-k accuracies against each image's unmixed label.
  Fields loss(const at::Tensor& logits, const Fields& batch) const;

 protected:
  Head(const Options& options, const Context& context, std::string_view default_init);

  bool is_pretrained() const { return init_.pretrained().has_value(); }

 private:
  std::int64_t class_count_;
  InitConfig init_;
  std::unique_ptr<Loss> loss_;
  std::vector<std::int64_t> logged_topk_;
};

}  // namespace keel::classification
