#pragma once

#include <string_view>

#include "runtime/engine/host.h"
#include "runtime/model/model.h"

namespace keel {

/// `trainer check`: builds the config's run without starting it, and loads every sample of its
/// training, validation and test data. It prints a summary, and writes the whole report and
/// pictures of samples into `check` in the work folder, where it touches nothing else.
///
/// Throws InputError, once all is printed, if training or testing would fail.
void check_data(const Node& config, const Host& host);

/// Lets the model refuse the dataset of the section `key`. Only the leader of a run that is not
/// `resumed` decodes files for it, on all the CPUs that the other ranks leave idle meanwhile.
void check_annotations(const Model& model, std::string_view key, const Dataset& dataset,
                       const Host& host, bool resumed = false);

}  // namespace keel
