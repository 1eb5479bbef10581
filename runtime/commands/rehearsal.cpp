#include "runtime/commands/rehearsal.h"

#include <vector>

namespace keel {

void Rehearsal::add(Sample& sample) {
  if (is_training_) blame(sample.name, [&] { model_.add_targets(sample); });
  std::vector<Sample> batch{sample};
  {
    const std::scoped_lock lock(mutex_);
    if (!first_) first_ = sample;
    if (batch_size_ > 1) batch.insert(batch.begin(), *first_);
  }
  try {
    model_.collate(batch);
  } catch (const InputError& error) {
    const std::scoped_lock lock(mutex_);
    if (failure_.empty()) failure_ = error.what();
  }
}

void Rehearsal::finish(const Compute& compute) {
  if (!failure_.empty()) throw InputError("{}", failure_);
  if (!first_) return;
  const at::NoGradGuard no_grad;
  const Fields batch = model_.collate(std::vector(std::min<std::int64_t>(batch_size_, 2), *first_));
  ProcessGroup alone;
  const ForwardContext context{compute, RandomKey(), 1, &alone};
  model_.train(is_training_);
  if (is_training_) {
    forward_loss(model_, batch, context);
  } else {
    forward_predict(model_, batch, context);
  }
}

}  // namespace keel
