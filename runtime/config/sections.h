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

/// Refuses the override, made at `origin`, of a variable that a Python config has already computed
/// with. The message lists the settings that seem to have their value from it.
[[noreturn]] void refuse_spent_variable(const Node& root, const std::string& name,
                                        const Origin& origin);

}  // namespace keel
