#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "runtime/weights/class_rows.h"
#include "runtime/weights/pth.h"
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

struct WeightUse {
  Match match;
  Log& log;
  /// Their rows are loaded by the names of their classes, where the source has those too.
  ClassOutputs outputs{};
};

/// Reads the source. Its errors start with `source.where`.
Weights read_source(const WeightSource& source, Log& log);

/// Copies in the weights whose names and shapes match `target`'s, and logs what did and did not.
/// Too poor a match is an InputError that suggests the prefix that would do better.
void load_weights(const TensorMap& target, const Weights& file, const WeightSource& source,
                  const WeightUse& use);

}  // namespace keel
