#pragma once

namespace keel {

/// What schedules change.
struct Rates {
  double lr = 0;
  double momentum = 0;
};

}  // namespace keel
