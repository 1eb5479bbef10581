#pragma once

#include <string_view>

#include "runtime/config/options.h"
#include "runtime/config/yaml_reader.h"

namespace keel {

/// Defaults, in YAML, for whole sections that a component's config leaves out. As in upstream, a
/// section that is given takes nothing from its default.
class Defaults {
 public:
  explicit Defaults(std::string_view yaml) : root_(parse_yaml_config(std::string(yaml), {})) {}

  /// The result must not outlive this object.
  Options section(const Options& component, std::string_view key) const {
    if (component.has(key)) return component.section(key);
    const Options own(root_);
    own.set_scope("mmdet");
    return own.section(key);
  }

 private:
  Node root_;
};

}  // namespace keel
