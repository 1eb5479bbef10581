#pragma once

#include <torch/version.h>

// The build reads this line.
#define KEEL_VERSION "0.1.0"

/// What a plugin and the program that loads it must have in common.
#define KEEL_BUILD_NAME "Keel " KEEL_VERSION ", LibTorch " TORCH_VERSION
