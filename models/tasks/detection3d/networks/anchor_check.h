#pragma once

#include <vector>

#include "models/ops/boxes/matching_kernel.h"
#include "models/tasks/detection3d/networks/anchors.h"
#include "runtime/model/model.h"

namespace keel::detection3d {

/// Refuses training data whose boxes cannot be matched with the anchors. `rules` has one entry for
/// all anchor sizes, or one for each. With `size_is_class`, it also refuses sizes that are in
/// another order than the classes.
void check_anchors(const AnchorGrid& anchors, const std::vector<MatchingRules>& rules,
                   bool size_is_class, const Dataset& dataset, const DataCheck& check);

}  // namespace keel::detection3d
