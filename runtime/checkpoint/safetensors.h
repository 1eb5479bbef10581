#pragma once

#include <functional>
#include <string_view>

#include "runtime/core/tensors.h"

namespace keel {

/// Passes the bytes of a safetensors file to `write`, in pieces. They depend on the tensors' names
/// and values alone, not on their layout or device.
void write_safetensors(const TensorMap& tensors,
                       const std::function<void(std::string_view)>& write);

/// Parses a safetensors file. Throws InputError, naming `source`, if it is not a whole, valid one.
TensorMap parse_safetensors(std::string_view bytes, std::string_view source);

}  // namespace keel
