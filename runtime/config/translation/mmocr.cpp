#include "runtime/config/translation/toolbox.h"

namespace keel::translation {

std::unique_ptr<Toolbox> open_mmocr(const Draft& /*config*/) { return nullptr; }

}  // namespace keel::translation
