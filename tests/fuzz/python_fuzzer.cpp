// Every base that an input names is one of the two in memory here, so no file is opened.

#include <cstdint>

#include "runtime/config/imported_types.h"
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

// The text of python_seeds/lazy_base.py.
constexpr const char* kLazyBase = R"(
from torch.optim import SGD
size = (32, 24)
steps = [dict(type='A'), dict(type='B', scale=0.5)]
model = dict(type='Net', head=dict(classes=3, loss=dict(type='L1')), neck=None, steps=steps)
optimizer = dict(type=SGD, groups={0: 'a'})
)";

void read(std::string_view text) {
  static const Node base = parse_yaml_config(kBase, Origin("base.yaml"));
  try {
    PythonReader reader;
    const auto import = [&](const std::string& /*module*/, const Origin& /*where*/) {
      return reader.read_imported(kLazyBase, "base.py", {});
    };
    Node root =
        expand_variables(reader.read(text, "a.py", {[](const Node&) { return base; }, import}).tree)
            .root;
    name_imported_types(root);
  } catch (const InputError& error) {
    const std::string_view message = error.what();
    if (!message.starts_with("a.py") && !message.starts_with("base.")) throw;
  }
}

}  // namespace
}  // namespace keel

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  keel::read({reinterpret_cast<const char*>(data), size});
  return 0;
}
