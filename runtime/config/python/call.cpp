#include "runtime/config/python/call.h"

#include <algorithm>

namespace keel::python {

Values Call::bind(std::size_t required, std::initializer_list<std::string_view> parameters) const {
  if (positional.size() > parameters.size()) {
    throw Problem("{}() takes at most {} arguments here, not {}", name, parameters.size(),
                  positional.size());
  }
  const auto& named = keywords.dict()->entries;
  const auto* rest = parameters.begin() + positional.size();
  for (const auto& [key, entry] : named) {
    if (std::find(rest, parameters.end(), key) == parameters.end()) {
      throw Problem("{}() does not take the argument '{:.80}' here", name, key);
    }
  }
  Values values = positional;
  for (; rest != parameters.end(); ++rest) {
    const Dict::Entry* entry = named.find(*rest);
    if (!entry && values.size() < required) throw Problem("{}() lacks its {}", name, *rest);
    values.push_back(entry ? entry->value : Value{});
  }
  return values;
}

}  // namespace keel::python
