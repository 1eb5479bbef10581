#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "runtime/core/tensors.h"

namespace keel {

/// A file's `__metadata__`.
using SafetensorsMetadata = std::map<std::string, std::string>;

/// Passes the bytes of a safetensors file to `write`, in pieces. They depend on the tensors' names
/// and values alone, not on their layout or device.
void write_safetensors(const TensorMap& tensors, const std::function<void(std::string_view)>& write,
                       const SafetensorsMetadata& metadata = {});

/// Parses a safetensors file. Throws InputError, naming `source`, if it is not a whole, valid one.
TensorMap parse_safetensors(std::string_view bytes, std::string_view source,
                            SafetensorsMetadata* metadata = nullptr);

}  // namespace keel
