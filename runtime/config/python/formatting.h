#pragma once

#include <string>
#include <string_view>

#include "runtime/config/python/value.h"

namespace keel::python {

/// `str(value)`.
std::string to_text(Heap& heap, const Value& value);

/// `pattern.format(*positional, **keywords)`, where fields have no attributes or indices.
std::string format_fields(Heap& heap, std::string_view pattern, const Values& positional,
                          const Value& keywords = {});

/// `pattern % arguments`, without named fields.
std::string format_percent(Heap& heap, std::string_view pattern, const Value& arguments);

/// `text.find(part)`, with its cost charged to the heap.
std::size_t find_text(Heap& heap, std::string_view text, std::string_view part);

}  // namespace keel::python
