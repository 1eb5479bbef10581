#pragma once

#include <string>
#include <vector>

namespace keel {

/// A table for the log: the first column on the left, and the others on the right.
std::string format_table(const std::vector<std::vector<std::string>>& rows);
/// "undefined" for NaN.
std::string format_score(double score, int decimals = 3);

}  // namespace keel
