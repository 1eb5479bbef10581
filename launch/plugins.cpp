#include "launch/plugins.h"

#include <dlfcn.h>

#include "keel/version.h"

namespace keel {

void load_plugin(const fs::path& library, Registry& registry) {
  const std::string name = library.string();
  if (!fs::is_regular_file(library)) throw InputError("{}: no such plugin", name);
  // Given a bare name, dlopen would search the system's folders.
  void* handle = dlopen(fs::absolute(library).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle) {
    throw InputError("{}: cannot be loaded: {}\nA plugin is a shared library, built against {}.",
                     name, dlerror(), KEEL_BUILD_NAME);
  }
  const auto built_for =
      reinterpret_cast<const char* (*)()>(dlsym(handle, "keel_plugin_built_for"));
  const auto add_to = reinterpret_cast<void (*)(Registry&)>(dlsym(handle, "keel_plugin_register"));
  if (!built_for || !add_to) {
    throw InputError("{}: not a plugin\nOne of its source files must have KEEL_PLUGIN.", name);
  }
  if (std::string_view(built_for()) != KEEL_BUILD_NAME) {
    throw InputError("{}: was built against {}, and this is {}\nBuild it again.", name, built_for(),
                     KEEL_BUILD_NAME);
  }
  blame(name, [&] { add_to(registry); });
}

}  // namespace keel
