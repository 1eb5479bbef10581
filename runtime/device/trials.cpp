#include "runtime/device/trials.h"

#include <mutex>
#include <utility>

#include <ATen/ATen.h>

namespace keel {
namespace {

std::mutex failed_trials_mutex;
std::vector<std::string> failed_trials;

}  // namespace

bool results_agree(const at::Tensor& actual, const at::Tensor& expected, double tolerance) {
  if (actual.sizes() != expected.sizes()) return false;
  if (!expected.is_floating_point()) return actual.equal(expected);
  if (!actual.isfinite().equal(expected.isfinite())) return false;
  const auto norm = [](const at::Tensor& values) {
    return at::linalg_vector_norm(values.nan_to_num(0, 0, 0).to(at::kDouble)).item<double>();
  };
  return norm(actual - expected) <= tolerance * norm(expected);
}

void note_failed_trial(std::string message) {
  const std::scoped_lock lock(failed_trials_mutex);
  failed_trials.push_back(std::move(message));
}

std::vector<std::string> take_failed_trials() {
  const std::scoped_lock lock(failed_trials_mutex);
  return std::exchange(failed_trials, {});
}

}  // namespace keel
