#pragma once

#include <optional>
#include <string>

#include "runtime/config/python/scanner.h"

namespace keel::python {

/// If `{{fileDirname}}`, one of its three siblings or `{{$VARIABLE:default}}` comes next, takes it
/// and returns the text that it stands for.
std::optional<std::string> take_substitution(Scanner& scanner);

/// If `{{_base_.a.b}}` comes next, takes it and returns "a.b".
std::optional<std::string> take_base_reference(Scanner& scanner);

}  // namespace keel::python
