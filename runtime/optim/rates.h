#pragma once

namespace keel {

/// The optimiser's values that schedulers change.
struct Rates {
  double lr = 0;
  double momentum = 0;
};

}  // namespace keel
