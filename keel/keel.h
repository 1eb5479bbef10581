// Keel's public API is what the headers in this folder declare, and the names that components.h
// lists. Whatever else they make visible is internal, and changes between releases.
#pragma once

#include "keel/components.h"
#include "keel/config.h"
#include "keel/environment.h"
#include "keel/predictor.h"
#include "keel/trainer.h"
