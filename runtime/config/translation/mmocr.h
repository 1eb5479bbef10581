// The parts of MMOCR 0.x's translation that concern its data.
#pragma once

#include "runtime/config/translation/toolbox.h"

namespace keel::translation::mmocr {

/// As `Toolbox` has them.
void translate_step(Draft step, PipelineDraft& pipeline);
void translate_wrapper(Draft& wrapper);
void translate_dataset(Draft& dataset, PipelineDraft& pipeline);

}  // namespace keel::translation::mmocr
