#pragma once

#include <string>
#include <string_view>

namespace keel {

/// The cause and the remedy of an error from the NVIDIA driver, CUDA, cuDNN, cuBLAS or NCCL, told
/// by its text. Empty if it is not one that Keel knows.
std::string explain_device_error(std::string_view text);

/// Whether the error, which may not say so, means that memory has run out.
bool tells_of_no_memory(std::string_view text);

}  // namespace keel
