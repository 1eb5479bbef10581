#pragma once

#include "runtime/config/python/call.h"

namespace keel::python {

/// The functions that a config may call. Those that give an iterator in Python give a list.
const Named<Function>& builtins();

}  // namespace keel::python
