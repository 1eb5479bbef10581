#pragma once

#include <string>
#include <vector>

#include "runtime/data/dataset.h"

namespace keel {

/// The classes that a dataset's annotations have.
struct AnnotatedClasses {
  /// What messages call the annotations.
  std::string source;
  std::vector<std::string> names;
  /// Whether the annotations' order of classes outranks the config's, as in MMDetection's
  /// CocoDataset.
  bool keep_order = false;
};

/// The names that a dataset's labels stand for: the training set's if it has fixed them, or else
/// those of `metainfo.classes`, or else the annotations' own. Where the lists differ it shows both:
/// in an InputError if a class seems to have two names, and otherwise in the log.
std::vector<std::string> choose_class_names(const Options& dataset, const Dataset::Context& context,
                                            const AnnotatedClasses& annotated);

}  // namespace keel
