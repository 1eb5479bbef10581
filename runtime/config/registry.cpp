#include "runtime/config/registry.h"

#include "runtime/config/lookup.h"
#include "runtime/core/text.h"

namespace keel {

std::string_view unscoped(std::string_view type) { return type.substr(type.rfind('.') + 1); }

void Registry::add_entry(std::string_view kind, std::string_view name, std::any factory) {
  for (const Entry& entry : entries_) {
    if (entry.kind == kind && entry.qualified_name() == name) {
      throw InputError("the {} '{}' is registered twice", kind, name);
    }
  }
  entries_.push_back({std::string(kind), std::string(scope_of(name)), std::string(unscoped(name)),
                      std::move(factory)});
}

const Registry::Entry& Registry::resolve(std::string_view kind, const Options& options,
                                         std::string_view key,
                                         std::string_view default_type) const {
  if (const auto scope = options.find<std::string>("_scope_")) options.set_scope(*scope);
  const std::string type = default_type.empty() ? options.get<std::string>(key)
                                                : options.get_or(key, std::string(default_type));
  const Lookup found = look_up(*this, kind, type, options.scope());
  if (found.entry && found.entry->runs_code && !allows_code_) {
    throw InputError(
        "{}: {} runs code from a file, which a config may not do by itself\nIf you trust that "
        "file, add --allow-code, or call Registry::allow_code_from_files.",
        options.where(key), type);
  }
  if (found.entry) {
    options.set_scope(found.scope);
    return *found.entry;
  }
  if (found.elsewhere.empty()) {
    throw InputError("{}: unknown {} '{}' in {}\n{}", options.where(key), kind, type,
                     options.path(), suggest(unscoped(type), found.names));
  }
  throw InputError("{}: the {} '{}' is not in the scope '{}'\nName it in full: {}.",
                   options.where(key), kind, unscoped(type), found.scope,
                   fmt::join(found.elsewhere, " or "));
}

}  // namespace keel
