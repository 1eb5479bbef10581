#pragma once

#include <functional>

#include "runtime/core/tensors.h"
#include "runtime/model/layer.h"

namespace keel::deploy {

/// Throws Untraceable unless a file's outputs are Keel's, but for rounding: within 1e-3, or 3e-4 of
/// an output's largest value. Rounding may also tip a near tie, so 1 in 200 integers may differ. If
/// the rows are a set, they may come in any order, and 1 in 20 may lack a partner.
///
/// Returns false if there was nothing to compare, as in a set without a row.
bool require_same_outputs(const Fields& keels, const Fields& files, bool rows_are_a_set);

/// Whether a detector's objects change when only the rounding within its layers does. Its scores
/// then tie, as on a flat background or after little training, and NMS may keep either of two
/// boxes. `detect` runs the model with that observer, which may be null.
bool hinges_on_rounding(const std::function<Fields(LayerObserver*)>& detect);

}  // namespace keel::deploy
