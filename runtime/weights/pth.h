#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/core/tensors.h"

namespace keel {

struct Weights {
  TensorMap tensors;
  /// Of the classes that they were trained on, where the file says.
  std::vector<std::string> class_names{};
  /// Whether those are known to be in the order of the outputs, as they are where Keel wrote them.
  bool has_true_order = false;
};

/// The key of a `.pth` file's `meta` that says so.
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
