#pragma once

#include <string>
#include <vector>

#include "runtime/data/survey.h"

namespace keel {

/// The tables of classes, or of mask values, and of sizes, as lines. The first has at most
/// `most_classes` rows.
std::vector<std::string> tabulate(const Survey& survey, const Classes& classes,
                                  std::size_t most_classes);

/// A line for each problem, starting with its file: bad samples, rejected ones, then annotations.
std::vector<std::string> list_problems(const Survey& survey,
                                       const std::vector<DataProblem>& problems);

}  // namespace keel
