// The config that `trainer init` writes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models/layouts/layout.h"
#include "runtime/config/node.h"
#include "runtime/data/holdout.h"

namespace keel {

struct Starter {
  fs::path root;
  DataDescription data;
  bool is_for_gpu = false;
  /// The splits that are taken out of the training set.
  std::optional<Holdout> holdout{};
  /// What is said of the data, a line each.
  std::vector<std::string> remarks{};

  /// The shipped config that it builds on.
  std::string base() const;
  std::string text() const;
  /// What a run would read from `text`.
  Node settings() const;
};

}  // namespace keel
