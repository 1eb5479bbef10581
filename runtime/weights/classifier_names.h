// Image classifiers and their backbones, as timm, `transformers` and their authors save them.
#pragma once

#include <optional>
#include <string_view>

#include "runtime/core/tensors.h"

namespace keel {

inline constexpr std::string_view kBackbonePrefix = "backbone.";

/// The same tensors, under the names and in the shapes that MMPreTrain's ImageClassifier has.
/// Nothing if they are not a network that Keel knows, which it tells from their names.
std::optional<TensorMap> as_toolbox_classifier(const TensorMap& tensors);

}  // namespace keel
