#include "runtime/checkpoint/saver.h"

#include "runtime/core/single_threaded.h"

namespace keel {
namespace {

// Finite gradients can still overflow the weights or the optimiser's state.
void require_finite(const Checkpoint& checkpoint) {
  for (const auto& [part, state] : checkpoint.parts) {
    for (const auto& [name, tensor] : state.tensors) {
      if (!is_finite(tensor)) throw NumericalError("the {}'s '{}' is not finite", part, name);
    }
  }
}

}  // namespace

Saver::Saver(CheckpointStore store, fs::path companion, Log& log)
    : store_(std::move(store)), companion_(std::move(companion)), log_(log) {}

void Saver::save(std::int64_t step, const std::function<Checkpoint()>& capture, const Links& links,
                 std::int64_t keep, Wait wait_for_it) {
  const bool must_succeed = wait().has_value() || wait_for_it == Wait::yes;
  std::optional<Checkpoint> snapshot;
  if (!fs::exists(store_.path_of(step))) snapshot_tensors(snapshot.emplace(capture()));

  auto job = [=, this, checkpoint = std::move(snapshot)]() mutable {
    std::optional<Error> failure = checkpoint ? publish(*checkpoint) : std::nullopt;
    checkpoint.reset();
    if (!failure) tidy(links, keep);
    if (failure && !must_succeed) log_.warn("{}", failure->what());
    return failure;
  };
  pending_ = std::async(std::launch::async, std::move(job));
  if (must_succeed && wait()) throw Error(*failure_);
}

const std::optional<Error>& Saver::wait() {
  if (pending_.valid()) failure_ = pending_.get();
  return failure_;
}

std::optional<Error> Saver::publish(const Checkpoint& checkpoint) const {
  const SingleThreaded serial;
  try {
    require_finite(checkpoint);
    if (fs::exists(companion_)) sync_path(companion_);
    write_checkpoint(checkpoint, store_.path_of(checkpoint.step));
  } catch (const std::exception& exception) {
    const Error cause = as_error(exception);
    const auto saved = store_.steps();
    const std::string fallback =
        saved.empty() ? "There is no earlier checkpoint"
                      : "The last sound checkpoint is " + store_.path_of(saved.back()).string();
    return Error(cause.fault(), fmt::format("step {} was not saved: {}\n{}.", checkpoint.step,
                                            cause.what(), fallback));
  }
  log_.info("Saved {}", store_.path_of(checkpoint.step).string());
  return std::nullopt;
}

void Saver::tidy(const Links& links, std::int64_t keep) const {
  try {
    store_.link(links, log_);
  } catch (const std::exception& exception) {
    log_.warn("cannot update the links to checkpoints: {}", as_error(exception).what());
  }
  try {
    store_.prune(keep, links);
  } catch (const std::exception& exception) {
    log_.warn("cannot delete an old checkpoint: {}", as_error(exception).what());
  }
}

}  // namespace keel
