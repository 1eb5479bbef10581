// Tools for giving another library's tensors the toolboxes' names.
#pragma once

#include <array>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/core/tensors.h"

namespace keel {

/// Pairs of a regular expression and its replacement, which apply in turn.
using Renamings = std::vector<std::pair<std::string, std::string>>;

TensorMap renamed(const TensorMap& tensors, const Renamings& renamings);

/// Where three names differ only in having one of `parts`, stacks their tensors under the name that
/// has `whole` in that place. It makes one matrix of the projections of queries, keys and values.
void join_projections(TensorMap& tensors, const std::array<std::string_view, 3>& parts,
                      std::string_view whole);

}  // namespace keel
