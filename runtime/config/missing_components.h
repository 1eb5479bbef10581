#pragma once

#include <string>
#include <vector>

#include "runtime/config/registry.h"

namespace keel {

/// A place in a config from which a command is going to build one component or a list of them.
struct Slot {
  /// Such as "train_dataloader.dataset". It need not exist.
  std::string path;
  std::string_view kind;
};

/// Throws one InputError that lists every component, in `slots` or within those, that `registry`
/// lacks. It builds nothing.
///
/// Within a component, a key is taken for a slot if one of its words ends the name of a registered
/// kind: `backbone`, `mask_head` for "dense head", `loss_cls` for "class loss". So a new kind is
/// covered once it is registered, and the `type` of an `nms` or a `norm_cfg` is left to its reader.
void require_components(const Node& config, const std::vector<Slot>& slots,
                        const Registry& registry);

}  // namespace keel
