#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "models/tasks/segmentation/networks/hard_pixels.h"
#include "runtime/config/registry.h"

namespace keel::segmentation {

class Loss {
 public:
  static constexpr std::string_view kKind = "segmentation loss";
  struct Context {
    /// The logits' channels: the number of classes, or 1 for two classes.
    std::int64_t channels;
  };

  virtual ~Loss() = default;

  /// Losses of one name are logged as their sum.
  const std::string& name() const { return name_; }
  at::Tensor forward(PixelLogits& pixels) const { return weight_ * unweighted(pixels); }
  /// Returns false if this loss cannot be limited to the pixels that a sampler chooses.
  virtual bool learn_from(const std::shared_ptr<const HardPixels>& /*sampler*/) { return false; }

 protected:
  /// Upstream makes a loss that is one number anyway say `reduction: none`.
  Loss(const Options& options, std::string default_name, bool may_be_unreduced = false);
  bool is_mean() const { return is_mean_; }

 private:
  virtual at::Tensor unweighted(PixelLogits& pixels) const = 0;

  std::string name_;
  double weight_;
  bool is_mean_;
};

void register_lovasz_loss(Registry& registry);
void register_losses(Registry& registry);

}  // namespace keel::segmentation
