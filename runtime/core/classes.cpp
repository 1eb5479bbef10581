#include "runtime/core/classes.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "runtime/core/error.h"
#include "runtime/core/text.h"
#include "runtime/core/unicode.h"

namespace keel {
namespace {

using ClassNames = std::vector<std::string>;

std::string loose_spelling(const std::string& name) {
  std::string folded = fold_case(name);
  // A lone space, underscore or hyphen is a symbol of a dictionary, and stays.
  if (name.size() > 1)
    std::erase_if(folded, [](char c) { return c == ' ' || c == '_' || c == '-'; });
  return folded;
}

}  // namespace

std::vector<std::int64_t> find_classes(const ClassNames& names, const ClassNames& among) {
  std::vector<std::int64_t> places(names.size(), kAbsentClass);
  std::vector<bool> is_taken(among.size());
  const auto match_by = [&](const auto& spelling) {
    std::multimap<std::string, std::int64_t> free;
    for (std::int64_t i = 0; i < std::ssize(among); ++i) {
      if (!is_taken[i]) free.emplace(spelling(among[i]), i);
    }
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (places[i] != kAbsentClass) continue;
      const auto [first, last] = free.equal_range(spelling(names[i]));
      if (first == last) continue;
      places[i] = first->second;
      is_taken[places[i]] = true;
      free.erase(first);
    }
  };
  match_by(std::identity());
  match_by(loose_spelling);
  return places;
}

ClassNames absent_classes(const ClassNames& names, const ClassNames& among) {
  ClassNames absent;
  for (std::size_t i = 0; const std::int64_t place : find_classes(names, among)) {
    if (place == kAbsentClass) absent.push_back(names[i]);
    ++i;
  }
  return absent;
}

bool share_a_class(const ClassNames& first, const ClassNames& second) {
  return absent_classes(first, second).size() < first.size();
}

bool are_class_ids(const ClassNames& names) {
  return std::ranges::all_of(names, [](std::string_view name) {
    return parse_number<std::uint64_t>(name.substr(name.starts_with('n') ? 1 : 0)).has_value();
  });
}

std::vector<std::int64_t> renumber_classes(const ClassNames& own, const ClassNames& trained,
                                           const std::string& source) {
  std::vector<std::int64_t> labels = find_classes(own, trained);
  if (std::ranges::count(labels, kAbsentClass) == 0) return labels;
  if (own.size() == trained.size() && are_class_ids(own) != are_class_ids(trained)) {
    std::iota(labels.begin(), labels.end(), 0);
    return labels;
  }
  throw InputError(
      "{}: the classes differ from the training set's, which lacks {}\nHere: {}\nTraining: {}",
      source, abridged(absent_classes(own, trained)), abridged(own, 100), abridged(trained, 100));
}

}  // namespace keel
