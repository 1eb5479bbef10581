#include "keel/models.h"
#include "launch/program.h"
#include "runtime/runtime.h"

int main(int argc, char** argv) {
  keel::Registry registry;
  keel::register_runtime(registry);
  keel::register_models(registry);
  return keel::run_program({argv, argv + argc}, registry);
}
