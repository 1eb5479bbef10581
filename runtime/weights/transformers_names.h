// Models that were saved by Hugging Face's `transformers`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/core/tensors.h"

namespace keel {

/// Whether these are the tensors of its DetrForObjectDetection.
bool is_transformers_detr(const TensorMap& tensors);
/// The same tensors, under the names and in the shapes that MMDetection's DETR has.
TensorMap from_transformers_detr(const TensorMap& tensors);

/// The names of the classes in a model's config.json, in the order of its outputs. A name that
/// repeats, such as "N/A", gets its number added. Throws InputError, naming `source`.
std::vector<std::string> read_transformers_classes(std::string_view config,
                                                   std::string_view source);

}  // namespace keel
