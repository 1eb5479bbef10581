#pragma once

#include <cstddef>
#include <string_view>

namespace keel::text_recognition {

/// The fewest insertions, deletions and replacements that turn one text into the other.
std::size_t levenshtein(std::u32string_view first, std::u32string_view second);

/// The number of characters that Python's difflib matches: the longest common run, and recursively
/// the matches to its left and right.
std::size_t matching_characters(std::u32string_view first, std::u32string_view second);

}  // namespace keel::text_recognition
