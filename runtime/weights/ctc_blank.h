// CTC's blank is class 0 in MMOCR 0.x's CRNN, and follows the characters in MMOCR 1.x's. The
// tensors have the same names and shapes in both, and neither file lists its characters.
#pragma once

#include <string>
#include <vector>

#include "runtime/weights/pickle.h"
#include "runtime/weights/pth.h"

namespace keel {

/// If these are a CRNN's weights without class names, and the file shows which MMOCR wrote it, this
/// sets `class_names` to a single name that says where the blank is. An export keeps that name.
void note_blank_place(Weights& weights, const PickleValue& meta, const PickleValue& state_dict);

/// Whether `names` is such a note, and no list of classes.
bool is_blank_note(const std::vector<std::string>& names);

/// A recogniser's classes in the order that the note gives them, or none if no class is the blank.
std::vector<std::string> classes_by_note(const std::vector<std::string>& note,
                                         std::vector<std::string> classes);

}  // namespace keel
