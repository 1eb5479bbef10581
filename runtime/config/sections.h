#pragma once

#include <set>
#include <string>
#include <string_view>

#include "runtime/config/node.h"

namespace keel {

/// Whether a top-level key means something to Keel or MMEngine. Other keys are helper variables.
bool is_section(std::string_view key);

/// Refuses a helper variable that nothing refers to and that is nearly a section's name, or that
/// was set from the command line, where it can only have been meant to do something.
void check_helper_variables(const Node& root, const std::set<std::string>& referenced,
                            const std::set<std::string>& overridden);

}  // namespace keel
