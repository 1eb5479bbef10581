#include "launch/program.h"
#include "models/models.h"
#include "runtime/runtime.h"
#include "tests/support/components.h"

int main(int argc, char** argv) {
  keel::Registry registry;
  keel::register_runtime(registry);
  keel::register_models(registry);
  keel::register_saboteurs(registry);
  keel::register_witnesses(registry);
  return keel::run_program({argv, argv + argc}, registry);
}
