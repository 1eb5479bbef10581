// Keel's own kernels and its graphs are each compared once with their plain forms, on the device at
// hand, before a run relies on them.
#pragma once

#include <string>
#include <vector>

#include <ATen/core/Tensor.h>

namespace keel {

/// Whether two results agree. Integers must be equal. Other values must be finite in the same
/// places, and there differ by at most `tolerance` of the norm.
bool results_agree(const at::Tensor& actual, const at::Tensor& expected, double tolerance);

/// A kernel has no log. Its failure waits here, for whichever run or prediction asks next.
void note_failed_trial(std::string message);
std::vector<std::string> take_failed_trials();

}  // namespace keel
