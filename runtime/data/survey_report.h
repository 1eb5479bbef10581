#pragma once

#include <string>
#include <vector>

#include "runtime/data/survey.h"

namespace keel {

/// The tables of classes and sizes, as lines. Of more than `most_classes`, the rarest and the most
/// frequent are shown.
std::vector<std::string> tabulate(const Survey& survey, const Classes& classes,
                                  std::size_t most_classes);

/// A line for each problem, starting with its file: bad samples, rejected ones, then annotations.
std::vector<std::string> list_problems(const Survey& survey,
                                       const std::vector<DataProblem>& problems);

}  // namespace keel
