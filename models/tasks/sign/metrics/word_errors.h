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

/// Along the cheapest alignment, where a replacement costs 4 and the others 3, as in NIST's sclite.
WordErrors count_word_errors(const std::vector<std::string>& truth,
                             const std::vector<std::string>& found);

}  // namespace keel::sign
