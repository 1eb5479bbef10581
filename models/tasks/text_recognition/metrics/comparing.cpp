#include "models/tasks/text_recognition/metrics/comparing.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

namespace keel::text_recognition {

std::size_t levenshtein(std::u32string_view first, std::u32string_view second) {
  std::vector<std::size_t> row(second.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char32_t code : first) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (code == second[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

std::size_t matching_characters(std::u32string_view first, std::u32string_view second) {
  std::size_t longest = 0;
  std::size_t first_end = 0;
  std::size_t second_end = 0;
  std::vector<std::size_t> runs(second.size());
  for (std::size_t i = 0; i < first.size(); ++i) {
    for (std::size_t j = 0, before = 0; j < second.size(); ++j) {
      before = std::exchange(runs[j], first[i] == second[j] ? before + 1 : 0);
      if (runs[j] <= longest) continue;
      longest = runs[j];
      first_end = i + 1;
      second_end = j + 1;
    }
  }
  if (longest == 0) return 0;
  return longest +
         matching_characters(first.substr(0, first_end - longest),
                             second.substr(0, second_end - longest)) +
         matching_characters(first.substr(first_end), second.substr(second_end));
}

}  // namespace keel::text_recognition
