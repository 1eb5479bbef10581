// `trainer config` for many files at once, since the parity tests read a thousand. For each
// argument it prints a line of JSON, with the resolved `yaml` or else the `error`.

#include <span>

#include "runtime/config/load.h"
#include "runtime/config/writer.h"
#include "runtime/core/json.h"

int main(int count, char** arguments) {
  for (const char* path : std::span(arguments + 1, count - 1)) {
    keel::Json result;
    try {
      const std::string yaml = keel::to_yaml(keel::load_config(path));
      result["yaml"] = yaml;
      result["reads_back"] = keel::to_yaml(keel::parse_resolved_config(yaml, path)) == yaml;
    } catch (const keel::InputError& error) {
      result["error"] = error.what();
    }
    fmt::print("{}\n", result.dump());
  }
}
