#pragma once

#include "runtime/config/python/call.h"

namespace keel::python {

/// The methods that a config may call on `object`.
const Named<Function>& methods_of(const Value& object);

}  // namespace keel::python
