#include "runtime/optim/gradient_reducer.h"

#include <deque>
#include <ranges>

#include "runtime/core/files.h"

namespace keel {

ReductionSettings::ReductionSettings(const Options& runtime)
    : bucket_mebibytes(runtime.get_or("gradient_bucket_mb", 25.0, kPositive)),
      compress(runtime.one_of("gradient_compression", {"none", "bf16"}) == "bf16") {}

GradientReducer::GradientReducer(const Parameters& parameters, GradientAccumulator& accumulator,
                                 ProcessGroup& group, const ReductionSettings& settings)
    : accumulator_(accumulator), group_(group), compress_(settings.compress) {
  if (group.size() == 1) return;
  const at::Tensor flat = parameters.gradients().view(-1);
  const auto is_full = [&](const Bucket& bucket) {
    return static_cast<double>(bucket.gradients.nbytes()) >= settings.bucket_mebibytes * kMebibyte;
  };
  std::int64_t end = flat.numel();
  std::deque<std::size_t> bucket_of;
  for (const Parameter& parameter : parameters.list() | std::views::reverse) {
    if (buckets_.empty() || is_full(buckets_.back())) {
      if (!buckets_.empty()) end = buckets_.back().gradients.storage_offset();
      buckets_.emplace_back();
    }
    buckets_.back().gradients = flat.slice(0, parameter.value.grad().storage_offset(), end);
    ++buckets_.back().members;
    bucket_of.push_front(buckets_.size() - 1);
  }
  accumulator.on_gradient = [this, bucket_of](std::size_t place) { mark_ready(bucket_of[place]); };
}

void GradientReducer::mark_ready(std::size_t bucket) {
  if (!overlapping_) return;
  ++buckets_[bucket].ready;
  while (started_ < buckets_.size() && buckets_[started_].ready == buckets_[started_].members) {
    start_next();
  }
}

void GradientReducer::start_next() {
  accumulator_.flush();
  Bucket& bucket = buckets_[started_++];
  bucket.sent = compress_ ? bucket.gradients.to(at::kBFloat16) : bucket.gradients;
  bucket.sum = group_.start_sum(bucket.sent);
}

void GradientReducer::finish() {
  while (started_ < buckets_.size()) start_next();
  for (Bucket& bucket : buckets_) {
    std::exchange(bucket.sum, {})();
    bucket.gradients.copy_(std::exchange(bucket.sent, {}));  // Does nothing unless compressed.
    bucket.ready = 0;
  }
  started_ = 0;
  overlapping_ = false;
}

}  // namespace keel
