#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/core/tensors.h"

namespace keel {

struct Weights {
  TensorMap tensors;
  /// The names of the classes that the weights were trained on, if the file has them.
  std::vector<std::string> class_names{};
  /// Whether `class_names` is known to be in the order of the outputs, as it is in files that Keel
  /// wrote.
  bool has_true_order = false;
};

/// The key in a `.pth` file's `meta` that records `has_true_order`.
inline constexpr std::string_view kTrueOrderKey = "classes_are_in_output_order";

/// Whether a file starts as those of `torch.save` do.
bool seems_pth(std::string_view bytes);

/// The model's weights in a file that `torch.save` wrote, in any of its formats. They are on the
/// host, and may be views of one another. Whatever else the file holds is stepped over, and nothing
/// in it is run. Throws InputError, naming `source`.
Weights parse_pth(std::string_view bytes, std::string_view source);

/// A file laid out as MMEngine's checkpoints are, which `torch.load` takes with `weights_only`.
std::string pth_bytes(const Weights& weights);

}  // namespace keel
