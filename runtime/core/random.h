#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

namespace keel {

/// Names one stream of random numbers. Keys derive from the seed and a position in the run, so a
/// draw never depends on what was drawn before it, or on which thread or rank draws it.
///
/// Checkpoints rely on these streams: changing them changes how old runs continue.
class RandomKey {
 public:
  explicit RandomKey(std::uint64_t seed = 0);

  /// An independent key for a numbered or named part of the work.
  RandomKey fold(std::int64_t number) const;
  RandomKey fold(std::string_view name) const;

  std::uint64_t bits() const;
  /// How often this thread has read any key's bits, which every draw starts with.
  static std::int64_t reads();
  static RandomKey from_bits(std::uint64_t bits);
  /// Under this key, a transform that draws a size takes the largest.
  static RandomKey worst_case() { return from_bits(~std::uint64_t{0}); }
  /// Under this key nothing is left to chance: every draw is the middle of its range.
  static RandomKey middle() { return from_bits(~std::uint64_t{1}); }

  auto operator<=>(const RandomKey&) const = default;

 private:
  friend class GraphSources;

  std::uint64_t bits_;
};

/// While it lives, records how this thread folds its keys, so that the same folds can be applied to
/// another key.
class FoldJournal {
 public:
  using Path = std::vector<std::int64_t>;

  FoldJournal();
  FoldJournal(const FoldJournal&) = delete;
  FoldJournal& operator=(const FoldJournal&) = delete;
  ~FoldJournal();

  /// The numbers that were folded into `from` to make `to`, if `to` derives from `from`.
  std::optional<Path> path(RandomKey from, RandomKey to) const;

 private:
  friend class RandomKey;

  std::map<RandomKey, std::pair<RandomKey, std::int64_t>> parents_;
};

/// The numbers of one key, in order. Unlike <random>'s distributions, they are the same under
/// every standard library.
class Random {
 public:
  explicit Random(RandomKey key)
      : counter_(key.bits()),
        is_worst_case_(counter_ == RandomKey::worst_case().bits()),
        is_middle_(counter_ == RandomKey::middle().bits()) {}

  bool wants_worst_case() const { return is_worst_case_; }

  std::uint64_t bits();
  /// In [low, high).
  double uniform(double low = 0, double high = 1);
  /// In [0, count).
  std::int64_t below(std::int64_t count);
  double normal(double mean = 0, double deviation = 1);
  double beta(double a, double b);
  bool chance(double probability) { return uniform() < probability; }
  std::vector<std::int64_t> permutation(std::int64_t count);

 private:
  std::uint64_t counter_;
  bool is_worst_case_;
  bool is_middle_;
};

}  // namespace keel
