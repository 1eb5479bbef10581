#include "runtime/data/holdout.h"

#include "runtime/core/files.h"
#include "runtime/core/random.h"
#include "runtime/core/unicode.h"
#include "runtime/data/dataset_options.h"

namespace keel {

// The two shares are at opposite ends, so that one may change without moving the other.
Holdout::Part Holdout::part_of(const std::string& file) const {
  // Roboflow's augmented copies of one photograph are NAME.rf.HASH.jpg, and must stay together.
  const std::string stem = fs::path(file).stem();
  const double place =
      Random(RandomKey(seed).fold(decomposed(stem.substr(0, stem.find(".rf."))))).uniform();
  if (place < val_share) return Part::val;
  return place >= 1 - test_share ? Part::test : Part::train;
}

std::vector<std::int64_t> read_items(const Options& options, std::int64_t count,
                                     const std::function<std::string(std::int64_t)>& file_of) {
  if (!options.has("holdout")) return read_indices(options, count);
  using Part = Holdout::Part;
  const Options own = options.section("holdout");
  if (!own.has("part")) own.fail_missing("part");
  const Part part = own.choice(
      "part", {{"train", Part::train}, {"val", Part::val}, {"test", Part::test}}, Part::train);
  const Holdout holdout{own.get_or("val", 0.0, kFraction), own.get_or("test", 0.0, kFraction),
                        own.get_or<std::int64_t>("seed", 0, kNonNegative)};
  if (holdout.val_share + holdout.test_share >= 1)
    own.fail("val", "and `test` leave nothing to train on");
  std::vector<std::int64_t> in_part;
  for (std::int64_t i = 0; i < count; ++i) {
    if (holdout.part_of(file_of(i)) == part) in_part.push_back(i);
  }
  if (in_part.empty())
    own.fail("part",
             fmt::format("has none of the {} samples\nChange its share, or the seed.", count));
  std::vector<std::int64_t> items = read_indices(options, std::ssize(in_part));
  for (std::int64_t& item : items) item = in_part[item];
  return items;
}

}  // namespace keel
