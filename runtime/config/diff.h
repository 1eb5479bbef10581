#pragma once

#include <string>
#include <vector>

#include "runtime/config/node.h"

namespace keel {

struct Difference {
  std::string path;
  /// The two values as YAML on one line; "null" for an absent value.
  std::string before;
  std::string after;
};

/// Where two trees differ in value. The order of keys and the spelling of numbers do not count.
std::vector<Difference> differences(const Node& before, const Node& after);

}  // namespace keel
