// Times what safety costs a run, and prints a line of JSON for each round.
//
//   overheads CONFIG ROUNDS [KEY=VALUE ...]

#include "bench/workload.h"
#include "runtime/checkpoint/saver.h"
#include "runtime/core/stopwatch.h"

namespace keel {
namespace {

double seconds_of(const auto& action) {
  const Stopwatch clock;
  action();
  return clock.seconds();
}

void time_step(Training& training, std::int64_t step, std::span<const Batch> batches, Json& times) {
  TrainStep& transaction = training.step;
  const double passes =
      seconds_of([&] { transaction.compute_gradients(step, batches, training.plan); });
  // A commit that is refused does all the checking, and none of the updating.
  times["guards"] = seconds_of([&] {
    Limits limits = training.guards.limits(step);
    limits.loss = -1;
    transaction.commit_within(limits, step, 1);
    training.guards.accept(step, transaction.outcome().values);
  });
  times["step"] = passes + seconds_of([&] {
                    transaction.commit_within({}, step, 1);
                    transaction.outcome();
                  });
}

void time_save(const Training& training, Saver& saver, std::int64_t step, Json& times) {
  const auto capture = [&] {
    Checkpoint checkpoint{.step = step};
    training.save(checkpoint);
    return checkpoint;
  };
  const auto save = [&] {
    times["save"] = seconds_of([&] { saver.save(step, capture, {}, 1); });
    times["write"] = seconds_of([&] { saver.wait(); });
  };
  if (step % 2 == 0) save();
  {
    Checkpoint copy = capture();
    times["copy"] = seconds_of([&] {
      for (auto& [part, state] : copy.parts) {
        for (auto& [name, tensor] : state.tensors) tensor = tensor.detach().clone();
      }
    });
  }
  if (step % 2 != 0) save();
}

void measure(const std::vector<std::string>& arguments) {
  Workload workload(arguments.at(1), std::span(arguments).subspan(3));
  Training& training = workload.training;
  initialize_model(*training.model, {RandomKey(), workload.log});

  const std::int64_t rounds = std::stol(arguments.at(2));
  Loader loader = workload.loader(rounds);
  Saver saver(CheckpointStore(workload.settings.work_dir), {}, workload.log);
  for (std::int64_t step = 1; step <= rounds; ++step) {
    Json times;
    time_step(training, step, loader.next(), times);
    time_save(training, saver, step, times);
    fmt::print("{}\n", json_text(times));
  }
}

}  // namespace
}  // namespace keel

int main(int argc, char** argv) { keel::measure({argv, argv + argc}); }
