// The YAML of TwoStream-SLR in SLRT, its authors' repository.
//
// It has no components whose keys could be passed on, so it is read through `Options`, which
// refuses every key that the translation does not know.
#pragma once

#include <string_view>

#include "runtime/config/translation/draft.h"

namespace keel::translation::slrt {

/// The inputs that `data.input_streams` names.
struct Streams {
  bool rgb;
  bool keypoint;

  bool both() const { return rgb && keypoint; }
};

/// The value as it is written, or a null node.
Node value_of(const Options& section, std::string_view key);
/// The same for a key that SLRT has no default for.
Node required_value(const Options& section, std::string_view key);

/// The three data loaders and their evaluators.
Draft translate_data(const Options& config, Streams streams, const Origin& origin);

/// `network` is `model.RecognitionNetwork`.
Draft translate_network(const Options& network, Streams streams, const Origin& origin);

}  // namespace keel::translation::slrt
