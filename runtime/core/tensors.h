#pragma once

#include <map>
#include <string>

#include <ATen/core/Tensor.h>

#include "runtime/core/named.h"

namespace keel {

/// The few tensors of a sample, a batch or a loss, in order.
using Fields = Named<at::Tensor>;

/// Weights or other state, sorted by name.
using TensorMap = std::map<std::string, at::Tensor>;

/// Whether no element is NaN or infinite. It waits for the device.
bool is_finite(const at::Tensor& tensor);

}  // namespace keel
