#pragma once

#include "runtime/config/python/value.h"

namespace keel::python {

/// What `_base_` shows of a tree whose variables are not yet expanded. The tree must outlive it.
Value to_value(Heap& heap, const Node& node);

/// Converts a value to a tree whose variables are not yet expanded. No Python string is taken for a
/// `${variable}`. References are looked up in `bases`. Throws InputError.
Node to_node(Heap& heap, const Value& value, const Value& bases, const Origin& origin);

}  // namespace keel::python
