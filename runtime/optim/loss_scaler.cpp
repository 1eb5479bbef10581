#include "runtime/optim/loss_scaler.h"

namespace keel {
namespace {

// Enough halvings to take the default scale to 1/256.
constexpr std::int64_t kMaxOverflowsInARow = 24;

}  // namespace

LossScaler::LossScaler(const Options& wrapper, bool enabled) : enabled_(enabled) {
  const Node* setting = wrapper.take("loss_scale");
  if (!setting) return;
  if (setting->get_if<std::string>()) {
    wrapper.one_of("loss_scale", {"dynamic"});
  } else if (setting->get_if<Node::Map>()) {
    const Options options = wrapper.section("loss_scale");
    scale_ = options.get_or("init_scale", scale_, kPositive);
    growth_ = options.get_or("growth_factor", growth_, {.low = 1});
    backoff_ = options.get_or("backoff_factor", backoff_, {0, 1, true});
    growth_interval_ = options.get_or("growth_interval", growth_interval_, kCount);
  } else {
    scale_ = wrapper.get<double>("loss_scale", kPositive);
    growth_ = backoff_ = 1;
  }
  if (!enabled) wrapper.inapplicable({"loss_scale"});
}

bool LossScaler::explains_overflow() const { return enabled_ && overflows_ < kMaxOverflowsInARow; }

void LossScaler::update(bool overflowed) {
  if (!enabled_) return;
  overflows_ = overflowed ? overflows_ + 1 : 0;
  sound_steps_ = overflowed ? 0 : sound_steps_ + 1;
  if (overflowed) scale_ *= backoff_;
  if (sound_steps_ >= growth_interval_) {
    scale_ *= growth_;
    sound_steps_ = 0;
  }
}

State LossScaler::save() const {
  return {{{"scale", scale_}, {"sound_steps", sound_steps_}, {"overflows", overflows_}}};
}

void LossScaler::restore(const State& state) {
  if (growth_ != 1 || backoff_ != 1) scale_ = state.values.at("scale");
  sound_steps_ = state.values.at("sound_steps");
  overflows_ = state.values.at("overflows");
}

}  // namespace keel
