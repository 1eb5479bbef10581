// What the list of classes in a file of weights can be trusted to mean.
#pragma once

#include <string>
#include <vector>

#include "runtime/weights/weights.h"

namespace keel {

/// The classes of the weights' outputs in their true order, or none if the file names none. Throws
/// InputError if that order is in doubt, given the `classes` of the data that they are to be used
/// on.
std::vector<std::string> settle_stored_classes(const Weights& file, const Classes& classes,
                                               const WeightSource& source, Match match);

/// Replaces those of the `offered` tensors that have rows for classes by ones whose rows are in the
/// model's order. A class that is new keeps the row that it has in `target`. Under Match::all, it
/// is an InputError if the classes differ.
void match_class_rows(TensorMap& offered, const TensorMap& target, const Weights& file,
                      const WeightSource& source, const WeightUse& use);

}  // namespace keel
