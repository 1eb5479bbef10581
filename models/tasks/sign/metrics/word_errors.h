#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace keel::sign {

enum class Cleanup : std::uint8_t { none, phoenix_2014, phoenix_2014t };

/// The glosses that a corpus's protocol scores. Phoenix's takes off the marks of place and manner,
/// joins letters that are spelt out, and merges repeats.
std::vector<std::string> clean_glosses(const std::string& sentence, Cleanup cleanup);

struct WordErrors {
  std::int64_t deleted = 0;
  std::int64_t inserted = 0;
  std::int64_t replaced = 0;
};

/// Counts the errors along the cheapest alignment. As in NIST's sclite, a substitution costs 4, and
/// an insertion or a deletion 3.
WordErrors count_word_errors(const std::vector<std::string>& truth,
                             const std::vector<std::string>& found);

}  // namespace keel::sign
