#pragma once

#include <string>
#include <string_view>

#include "runtime/core/files.h"
#include "runtime/core/log.h"
#include "runtime/weights/pth.h"

namespace keel {

/// Parses a safetensors or `.pth` file, told apart by content. Throws InputError, which names
/// `source` and says what the file seems to be instead.
Weights parse_weights(std::string_view bytes, std::string_view source);

/// The weights in a file or a checkpoint, or behind a URL or a name such as
/// `torchvision://resnet50`. Throws InputError.
Weights read_weights(const std::string& location, Log& log);

/// A safetensors file, with the names of the classes in its metadata if their order is known.
std::string safetensors_bytes(const Weights& weights);

/// Whether `path` is the file of weights in a checkpoint, whose manifest says more about them.
bool is_checkpoint_file(const fs::path& path);

}  // namespace keel
