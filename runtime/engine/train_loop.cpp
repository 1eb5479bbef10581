#include "runtime/engine/train_loop.h"

#include "runtime/config/lookup.h"

namespace keel {
namespace {

bool counts_epochs(const Options& options) {
  const auto type = options.find<std::string>("type");
  if (!type) return options.get_or("by_epoch", !options.has("max_iters"));
  const bool by_epoch = upstream_name(*type) == "EpochBasedTrainLoop";
  if (!by_epoch && upstream_name(*type) != "IterBasedTrainLoop") {
    options.one_of("type", {"EpochBasedTrainLoop", "IterBasedTrainLoop"});
  }
  if (options.get_or("by_epoch", by_epoch) != by_epoch) {
    options.fail("by_epoch", "contradicts `type`");
  }
  return by_epoch;
}

}  // namespace

TrainLoop::TrainLoop(const Options& options, std::int64_t steps_per_epoch,
                     std::int64_t iterations_per_step)
    : timeline_{counts_epochs(options), 0, steps_per_epoch, iterations_per_step},
      val_begin_(options.get_or<std::int64_t>("val_begin", 1, kCountOrZero)) {
  const bool by_epoch = timeline_.by_epoch;
  if (const char* other = by_epoch ? "max_iters" : "max_epochs"; options.has(other)) {
    options.fail(
        other,
        fmt::format(
            "has no meaning in a loop that counts {}\nSet it to null, or change the kind of loop.",
            by_epoch ? "epochs" : "iterations"));
  }
  timeline_.max_steps = by_epoch
                            ? options.get<std::int64_t>("max_epochs", kCount) * steps_per_epoch
                            : timeline_.steps_in(options.get<std::int64_t>("max_iters", kCount));

  val_interval_from_[0] = options.get_or<std::int64_t>("val_interval", by_epoch ? 1 : 1000, kCount);
  using Pairs = std::vector<std::vector<std::int64_t>>;
  for (const auto& pair : options.get_or<Pairs>("dynamic_intervals", {}, kCount)) {
    if (pair.size() != 2) {
      options.fail("dynamic_intervals", "must be a list of [from, interval] pairs");
    }
    val_interval_from_[pair[0]] = pair[1];
  }
  options.finish();
}

bool TrainLoop::validates_after(std::int64_t step) const {
  if (timeline_.by_epoch && !timeline_.ends_epoch(step)) return false;
  const std::int64_t stride = timeline_.by_epoch ? 1 : timeline_.iterations_per_step;
  const std::int64_t clock = timeline_.by_epoch ? timeline_.epoch_of(step) : step * stride;
  if (clock < val_begin_) return false;
  // As upstream, an interval takes effect one tick before its milestone.
  const std::int64_t interval = std::prev(val_interval_from_.upper_bound(clock + 1))->second;
  return clock % interval < stride || step == timeline_.max_steps;
}

}  // namespace keel
