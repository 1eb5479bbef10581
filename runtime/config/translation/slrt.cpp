#include "runtime/config/translation/dialect.h"

namespace keel::translation {

const Dialect& slrt_dialect() {
  static const Dialect dialect{[](const Node& /*config*/) { return false; }, {}, nullptr};
  return dialect;
}

}  // namespace keel::translation
