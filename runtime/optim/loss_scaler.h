#pragma once

#include <cstdint>

#include "runtime/config/options.h"
#include "runtime/core/state.h"

namespace keel {

/// Scales the loss so that fp16 gradients do not underflow, as torch.amp.GradScaler does.
class LossScaler {
 public:
  /// Reads an `optim_wrapper`'s `loss_scale`. Unless `enabled`, the scale is always 1.
  LossScaler(const Options& wrapper, bool enabled);

  bool enabled() const { return enabled_; }
  double scale() const { return enabled_ ? scale_ : 1; }

  /// Whether non-finite gradients may still be put down to the scale. After many overflows in a
  /// row they are a real fault.
  bool explains_overflow() const;
  void update(bool overflowed);

  State save() const;
  void restore(const State& state);

 private:
  bool enabled_;
  double scale_ = 65536;
  double growth_ = 2;
  double backoff_ = 0.5;
  std::int64_t growth_interval_ = 2000;
  std::int64_t sound_steps_ = 0;
  std::int64_t overflows_ = 0;
};

}  // namespace keel
