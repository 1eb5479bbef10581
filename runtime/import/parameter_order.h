// A torch.optim optimizer knows its parameters by their positions alone.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/import/python_checkpoint.h"

namespace keel {

/// What a file's tensor is to the model that is to be trained.
enum class TensorRole : std::uint8_t { unused, buffer, frozen, trained };

/// For each of the optimizer's parameters, its place in `file.order`, which `roles` follows too.
/// Throws InputError unless there is exactly one way to match them in number and in every shape.
std::vector<std::size_t> place_optimized_parameters(const PythonCheckpoint& file,
                                                    const std::vector<TensorRole>& roles);

}  // namespace keel
