#pragma once

#include <string>
#include <vector>

namespace keel {

struct Table {
  std::string title;
  /// The first row has the headings, and each row starts with its name.
  std::vector<std::vector<std::string>> rows;

  /// The table as text for the log, with the first column aligned left and the others right.
  std::string text() const;
};

/// "undefined" for NaN.
std::string format_score(double score, int decimals = 3);

}  // namespace keel
