// Configs of other schemas are translated as they are loaded, so no component knows of them.
#pragma once

#include <string>
#include <vector>

#include "runtime/config/overrides.h"
#include "runtime/config/translation/draft.h"

namespace keel::translation {

struct Dialect {
  /// Whether a config, with its bases merged, is written in this dialect.
  bool (*recognises)(const Node& config);
  /// The top-level keys that it reads. The config's other keys are today's sections, which are laid
  /// over the translation, or helper variables.
  std::vector<std::string> sections;
  /// Gives today's sections for those keys.
  Draft (*translate)(Draft config);
};

const Dialect& mmcv1_dialect();
const Dialect& slrt_dialect();

/// Null for a config in today's schema.
const Dialect* dialect_of(const Node& config);

/// Whether an override sets one of today's keys, and so applies after the translation.
bool applies_to_translation(const Dialect& dialect, const Override& setting);

/// Translates a config whose variables are expanded, and applies those `overrides` to the result.
Node translate(const Dialect& dialect, Node config, const std::vector<Override>& overrides);

}  // namespace keel::translation
