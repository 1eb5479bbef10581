#include "runtime/model/fixed_weights.h"

#include <c10/core/GradMode.h>

namespace keel {
namespace {

thread_local FixedWeights* current_fixed_weights = nullptr;

}  // namespace

FixedWeights::Scope::Scope(FixedWeights& weights)
    : before_(std::exchange(current_fixed_weights, &weights)) {}

FixedWeights::Scope::~Scope() { current_fixed_weights = before_; }

FixedWeights* FixedWeights::current() {
  return c10::GradMode::is_enabled() ? nullptr : current_fixed_weights;
}

}  // namespace keel
