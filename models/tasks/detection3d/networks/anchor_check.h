#pragma once

#include <vector>

#include "models/tasks/detection3d/networks/anchors.h"
#include "models/ops/boxes/matching_kernel.h"
#include "runtime/model/model.h"

namespace keel::detection3d {

/// Refuses training data whose boxes the anchors cannot be matched with. `rules` are one for all
/// sizes of anchor, or one for each. Under `size_is_class`, it also refuses sizes that are in
/// another order than the classes.
void check_anchors(const AnchorGrid& anchors, const std::vector<MatchingRules>& rules,
                   bool size_is_class, const Dataset& dataset, const DataCheck& check);

}  // namespace keel::detection3d
