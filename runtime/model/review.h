// What the predictions of one evaluation show about each class. It is not public API.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <vector>

#include "runtime/core/json.h"

namespace keel {

/// How often each annotated class was taken for each predicted one.
using Confusions = std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t>;
/// In place of either class, for an object that was missed or made up.
inline constexpr std::int64_t kNoClass = -1;

/// One class's right and wrong predictions by their scores, in hundredths.
struct ScoreCounts {
  static constexpr int kSteps = 100;

  struct Point {
    double threshold;
    double precision;
    double recall;

    double f1() const { return recall > 0 ? 2 * precision * recall / (precision + recall) : 0; }
  };

  /// A score below the first step is left out.
  void add(double score, bool is_right);
  ScoreCounts& operator+=(const ScoreCounts& other);

  /// A point for each threshold that some prediction passes, from the highest down. There is none
  /// if nothing is annotated.
  std::vector<Point> curve() const;
  /// The area under the curve, with the best precision at or beyond each recall.
  double average_precision() const;
  /// The point with the best F1, and the middle one of several. It has no recall if no prediction
  /// is right.
  Point best() const;

  std::int64_t annotated = 0;
  std::array<std::int64_t, kSteps> right{};
  std::array<std::int64_t, kSteps> wrong{};

  NLOHMANN_DEFINE_TYPE_INTRUSIVE(ScoreCounts, annotated, right, wrong)
};

struct Review {
  Confusions confusions;
  std::map<std::int64_t, ScoreCounts> scores;

  Review& operator+=(const Review& other);

  NLOHMANN_DEFINE_TYPE_INTRUSIVE(Review, confusions, scores)
};

}  // namespace keel
