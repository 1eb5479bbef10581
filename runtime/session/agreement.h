#pragma once

#include <string>

#include "runtime/config/node.h"
#include "runtime/core/tensors.h"
#include "runtime/data/dataset.h"
#include "runtime/data/fingerprint.h"
#include "runtime/device/compute.h"
#include "runtime/dist/process_group.h"

/// Checks that every rank holds the same thing. All ranks call them, and all throw alike.
namespace keel {

/// Settings that belong to a machine, such as folders and thread counts, may differ.
void require_same_config(const Node& config, ProcessGroup& group);

/// Compares the kind of device and the precision, which `auto` may settle differently on each
/// machine.
void require_same_compute(const Compute& compute, ProcessGroup& group);

/// `name` is the section of the dataset's loader.
void require_same_data(const std::string& name, const Dataset& dataset, ProcessGroup& group);

/// Compares the weights bit for bit, after `step` steps.
void require_same_weights(const TensorMap& weights, std::int64_t step, ProcessGroup& group);

}  // namespace keel
