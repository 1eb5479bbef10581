#pragma once

#include <string>

#include <gmock/gmock.h>

#include "runtime/config/load.h"
#include "runtime/config/options.h"
#include "runtime/core/error.h"

namespace keel {

/// Matches text that contains every one of `parts`.
template <class... Parts>
auto mentions(const Parts&... parts) {
  return testing::AllOf(testing::HasSubstr(parts)...);
}

/// The message of the InputError that `action` throws.
std::string refusal(const auto& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  ADD_FAILURE() << "nothing was refused";
  return {};
}

/// A config that is written in the test, in a file that messages call test.yaml.
struct InlineConfig {
  explicit InlineConfig(const std::string& yaml) : root(parse_resolved_config(yaml, "test.yaml")) {}

  Node root;
  Options options{root};
};

}  // namespace keel
