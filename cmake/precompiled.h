// Keel's own part of the precompiled header. The templates that these headers use are instantiated
// once, here, and not in every file.
#pragma once

#include "runtime/config/registry.h"
#include "runtime/core/files.h"
#include "runtime/core/json.h"
#include "runtime/core/log.h"
#include "runtime/core/text.h"
#include "runtime/data/dataset.h"
#include "runtime/data/transform.h"
#include "runtime/engine/metric.h"
#include "runtime/model/model.h"
