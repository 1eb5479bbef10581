#pragma once

#include <string_view>

#include "runtime/session/host.h"
#include "runtime/model/model.h"

namespace keel {

/// `trainer check`: builds the config's run without starting it, loads every sample of its
/// training, validation and test data, and sends one of each through the model. It prints a
/// summary, and writes the whole report and pictures of samples into `check` in the work folder,
/// where it touches nothing else.
///
/// Throws InputError, once all is printed, if training or testing would fail.
void check_data(const Node& config, const Host& host);

/// Refuses the dataset of the section `key` if its samples are blank, and lets the model, if there
/// is one, refuse it. Only the leader of a run that is not `resumed` decodes files for that, on all
/// the CPUs that the other ranks leave idle meanwhile.
void check_dataset(const Model* model, std::string_view key, const Dataset& dataset,
                   const Host& host, bool resumed = false);

}  // namespace keel
