// Options that MMEngine gives to the datasets of every task.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/config/options.h"

namespace keel {

/// `classes`: a list of names, or a file with one on each line. Empty if it is not set.
std::vector<std::string> read_class_names(const Options& options);

/// Which of `count` items `indices` keeps: those that it lists, or that many from the start, or if
/// negative, from the end. All of them if it is not set.
std::vector<std::int64_t> read_indices(const Options& options, std::int64_t count);

}  // namespace keel
