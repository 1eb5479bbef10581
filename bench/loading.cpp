// Prints how many training samples one thread loads and collates in a second. See loading.py.
//
//   loading CONFIG SECONDS [KEY=VALUE ...]

#include "bench/workload.h"
#include "runtime/core/stopwatch.h"

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  keel::Workload workload(arguments.at(1), std::span(arguments).subspan(3));
  keel::Loader loader = workload.loader(workload.training.loop.timeline().max_steps);
  for (int warm_up = 0; warm_up < 3; ++warm_up) loader.next();

  double samples = 0;
  const keel::Stopwatch clock;
  while (clock.seconds() < std::stod(arguments.at(2))) {
    for (const keel::Batch& batch : loader.next())
      samples += static_cast<double>(batch.names.size());
  }
  fmt::print("{}\n", samples / clock.seconds());
}
