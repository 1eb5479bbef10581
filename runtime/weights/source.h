// Where starting weights come from, and how they are fitted to a model.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "runtime/weights/class_rows.h"

namespace keel {

struct WeightSource {
  /// A weights file, a checkpoint, a URL or a name such as `torchvision://resnet50`.
  std::string path;
  /// Only the names under this prefix are used, with the prefix removed.
  std::string prefix{};
  /// The setting that names the file, as "configs/a.yaml:3", for messages.
  std::string where{};
  /// Renames or reshapes the file's tensors before they are matched.
  std::function<TensorMap(const TensorMap&)> adapt{};
};

enum class Match : std::uint8_t {
  /// For initialising: at least half of the target's values, so a new head is fine.
  most,
  /// For evaluating: every tensor of the target.
  all,
};

/// A weight that can be made from a stored one of another shape, as a position embedding can.
struct ResizableWeight {
  at::Tensor weight;
  /// Returns `stored` itself if it cannot be resized.
  std::function<at::Tensor(const at::Tensor& stored)> resize;
};

struct WeightFitting {
  /// The rows of these tensors are loaded by class name, if the source names its classes too.
  ClassOutputs outputs{};
  std::vector<ResizableWeight> resizable{};
};

}  // namespace keel
