#include "keel/models.h"
#include "launch/program.h"
#include "runtime/runtime.h"
#include "tests/support/components.h"
#include "tests/support/simulator.h"

int main(int argc, char** argv) {
  const std::vector<std::string> command_line(argv, argv + argc);
  // Once installed it is the process's accelerator, so a run on a real GPU must be without it.
  if (std::ranges::count(command_line, "sim") > 0) keel::simulator::install();

  keel::Registry registry;
  keel::register_runtime(registry);
  keel::register_models(registry);
  keel::register_saboteurs(registry);
  keel::register_witnesses(registry);
  return keel::run_program(command_line, registry);
}
