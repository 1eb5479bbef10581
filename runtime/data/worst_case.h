#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "runtime/data/dataset.h"

namespace keel {

/// The field with the most bytes, and its name.
const Fields::Entry& largest_field(const Fields& fields);

/// The batch that should take the most memory. It is chosen from the samples of the greatest `bulk`
/// and a few from all over, each at the largest size that its pipeline can give, and after
/// `finish`. It is empty if none of them loads.
std::vector<Sample> load_worst_case(const Dataset& dataset, std::int64_t batch_size,
                                    const std::function<void(Sample&)>& finish);

}  // namespace keel
