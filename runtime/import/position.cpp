#include "runtime/import/position.h"

namespace keel {
namespace {

std::int64_t iterations_per_epoch(const Timeline& timeline) {
  return timeline.steps_per_epoch * timeline.iterations_per_step;
}

// Under accumulation, an epoch's last step may have fewer iterations than the others.
bool is_as_long(std::int64_t epoch_length, const Timeline& timeline) {
  return timeline.steps_in(epoch_length) == timeline.steps_per_epoch;
}

ImportedPosition after_iterations(std::int64_t iterations, const Timeline& timeline) {
  ImportedPosition position{iterations / timeline.iterations_per_step};
  if (const std::int64_t rest = iterations % timeline.iterations_per_step; rest > 0) {
    position.losses.push_back(
        fmt::format("the last {} of its iterations, which had not yet made a step", rest));
  }
  return position;
}

// `within` iterations of the next epoch are done too, of the `length` that it had.
ImportedPosition after_epochs(std::int64_t epochs, std::int64_t within,
                              std::optional<std::int64_t> length, const Timeline& timeline) {
  ImportedPosition position;
  if (!length || is_as_long(*length, timeline)) {
    position = after_iterations(within, timeline);
  } else {
    position.step = within * timeline.steps_per_epoch / *length;
    position.losses.push_back(fmt::format(
        "the length of an epoch, which was {} iterations and is now {} (runtime.global_batch_size "
        "sets it)",
        *length, iterations_per_epoch(timeline)));
  }
  if (within == length) return {(epochs + 1) * timeline.steps_per_epoch, false, position.losses};
  position.step += epochs * timeline.steps_per_epoch;
  position.ends_epoch = within == 0;
  return position;
}

std::optional<std::int64_t> mean_epoch_length(const PythonProgress& progress) {
  if (*progress.epoch == 0 || *progress.iteration < *progress.epoch) return std::nullopt;
  return *progress.iteration / *progress.epoch;
}

ImportedPosition position_in_mmengine(const PythonProgress& progress, const Timeline& timeline) {
  const std::int64_t epochs = *progress.epoch;
  if (!timeline.by_epoch) return after_iterations(*progress.iteration, timeline);
  if (!progress.is_within_epoch && !progress.named_iteration) {
    const auto length = progress.epoch_length ? progress.epoch_length : mean_epoch_length(progress);
    return after_epochs(epochs, 0, length, timeline);
  }
  const std::int64_t length = progress.epoch_length.value_or(iterations_per_epoch(timeline));
  const std::int64_t within = *progress.iteration - epochs * length;
  if (within >= 0 && within <= length) return after_epochs(epochs, within, length, timeline);
  // The run's epochs have not all had one length.
  ImportedPosition position = after_epochs(epochs, 0, length, timeline);
  position.losses.push_back(fmt::format("its place in epoch {}, which starts over", epochs + 1));
  return position;
}

// A hook that saves after an iteration does so before the runner has counted it, and writes the
// number of the epoch that is under way. Nothing in the file tells that from the end of that epoch.
ImportedPosition position_in_mmcv(const PythonProgress& progress, const Timeline& timeline,
                                  std::optional<std::int64_t> save_interval) {
  const std::int64_t epochs = *progress.epoch;
  const bool is_counted = progress.named_iteration == progress.iteration;
  const std::int64_t done = *progress.iteration + (is_counted ? 0 : 1);
  if (!timeline.by_epoch) return after_iterations(done, timeline);

  const bool may_be_within = epochs > 0 && save_interval && done % *save_interval == 0;
  const std::int64_t length = iterations_per_epoch(timeline);
  const std::int64_t within = done - (epochs - 1) * length;
  if (may_be_within && within > 0 && within <= length) {
    return after_epochs(epochs - 1, within, length, timeline);
  }
  if (!may_be_within || *progress.iteration == epochs * length) {
    return after_epochs(epochs, 0, mean_epoch_length(progress), timeline);
  }
  return {
      epochs * timeline.steps_per_epoch,
      false,
      {fmt::format("its place in epoch {}, which had another length and counts as done", epochs)}};
}

}  // namespace

ImportedPosition position_in_run(const PythonProgress& progress, const Timeline& timeline,
                                 std::optional<std::int64_t> save_interval) {
  if (progress.framework == Framework::mmengine) return position_in_mmengine(progress, timeline);
  if (progress.framework == Framework::mmcv) {
    return position_in_mmcv(progress, timeline, save_interval);
  }
  // SLRT numbers the last epoch or step that it did from 0.
  return progress.epoch ? after_epochs(*progress.epoch + 1, 0, std::nullopt, timeline)
                        : after_iterations(*progress.iteration + 1, timeline);
}

}  // namespace keel
