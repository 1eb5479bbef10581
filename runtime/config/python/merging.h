#pragma once

#include "runtime/config/python/value.h"

namespace keel::python {

/// ConfigDict's `merge`, which differs from its `update` in obeying `_delete_`. What the dict held
/// is copied, so a variable that shared a part of it no longer does.
void merge_dict(Heap& heap, const Value& dict, const Value& other);

/// Throws if `other` has a `_delete_` that `dict.update(other)` would merge in, and not obey.
void refuse_ignored_delete(Heap& heap, Dict& dict, Dict& other, int depth = 0);

}  // namespace keel::python
