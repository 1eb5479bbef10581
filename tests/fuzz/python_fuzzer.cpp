// Every base that an input names is the one in memory here, so no file is opened.

#include <cstdint>

#include "runtime/config/python/reader.h"
#include "runtime/config/variables.h"
#include "runtime/config/yaml_reader.h"

namespace keel {
namespace {

// The tree of python_seeds/base.py, and two texts that only YAML can have.
constexpr const char* kBase = R"(
size: [32, 24]
steps: [{type: A}, {type: B, scale: 0.5}]
model: {type: Net, head: {classes: 3, loss: {type: L1}}, neck: null}
variable: ${size}
escaped: $${size}
)";

void read(std::string_view text) {
  static const Node base = parse_yaml_config(kBase, Origin("base.yaml"));
  try {
    std::set<std::string> used;
    expand_variables(PythonReader().read(text, "a.py", [](const Node&) { return base; }, used));
  } catch (const InputError& error) {
    const std::string_view message = error.what();
    if (!message.starts_with("a.py") && !message.starts_with("base.yaml")) throw;
  }
}

}  // namespace
}  // namespace keel

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  keel::read({reinterpret_cast<const char*>(data), size});
  return 0;
}
