#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "runtime/core/files.h"
#include "runtime/core/log.h"
#include "runtime/core/tensors.h"

namespace keel {

struct WeightSource {
  /// A weights file, a checkpoint, a URL or a name such as `torchvision://resnet50`.
  std::string path;
  /// Only names under it are used, without it.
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

/// Copies in the weights whose names and shapes match `target`'s, and logs what did and did not.
/// Too poor a match is an InputError that suggests the prefix that would do better. Returns
/// the names of the classes that the weights were trained on, if the source has them.
std::vector<std::string> load_weights(const TensorMap& target, const WeightSource& source,
                                      Match match, Log& log);

}  // namespace keel
