#include "runtime/data/spot_check.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "runtime/core/files.h"
#include "runtime/core/text.h"
#include "runtime/data/transform.h"

namespace keel {
namespace {

constexpr std::int64_t kFilesSought = 256;
constexpr std::int64_t kSamplesLoaded = 8;
constexpr std::string_view kSeeCheck = "trainer check lists every problem by file.";

// Up to `most` different files from all over the dataset, each with the index of a sample of it.
std::map<std::string, std::int64_t> pick_files(const Dataset& dataset, std::int64_t most) {
  std::map<std::string, std::int64_t> files;
  Random random{RandomKey()};
  for (std::int64_t i = 0; i < std::min(most, dataset.size()); ++i) {
    // At random and not evenly, which could meet the same file in each round of a RepeatDataset.
    const std::int64_t index = dataset.size() <= most ? i : random.below(dataset.size());
    if (std::string file = dataset.file(index); !file.empty()) files.emplace(file, index);
  }
  return files;
}

// Returns the files that are missing.
std::set<std::string> seek_files(std::string_view key, const Dataset& dataset,
                                 const SpotCheck& check, Log& log) {
  const auto files = pick_files(dataset, kFilesSought);
  std::set<std::string> missing;
  for (const auto& [file, index] : files) {
    if (std::error_code unreachable; !fs::exists(file, unreachable)) missing.insert(file);
  }
  if (missing.empty()) return missing;

  const std::int64_t count = std::ssize(missing);
  const bool all = missing.size() == files.size();
  const std::string finding = fmt::format(
      "{}: of {} files that were looked for, {} cannot be found: {}\n{}", key, files.size(), count,
      abridged({missing.begin(), missing.end()}, 3),
      all ? "Set data_root and data_prefix. They are relative to where trainer runs." : kSeeCheck);
  if (all || !check.budget) throw InputError("{}", finding);
  // With a margin of three deviations, so that chance refuses no run.
  const double share =
      (static_cast<double>(count) - 3 * std::sqrt(count)) / static_cast<double>(files.size());
  if (std::max(static_cast<double>(count), share * static_cast<double>(dataset.size())) >
      static_cast<double>(*check.budget)) {
    throw InputError(
        "{}\nAt that rate there are more bad samples than the {} that "
        "guards.bad_samples.budget allows.",
        finding, *check.budget);
  }
  log.warn("{}", finding);
  return missing;
}

void load_samples(std::string_view key, const Dataset& dataset,
                  const std::set<std::string>& missing, const SpotCheck& check, Log& log) {
  const auto files = pick_files(dataset, kSamplesLoaded);
  std::vector<std::string> reasons;
  for (const auto& [file, index] : files) {
    if (missing.contains(file)) continue;
    try {
      dataset.load(index, RandomKey(index));
    } catch (const RejectedSample&) {
      if (!check.budget) throw;
    } catch (const InputError& error) {
      if (!check.budget) throw;
      reasons.emplace_back(error.what());
    }
  }
  if (reasons.empty()) return;
  log.warn("{}: of {} samples that were tried, {} cannot be loaded\n{}\n{}", key, files.size(),
           reasons.size(), reasons.front(), kSeeCheck);
}

}  // namespace

void spot_check(std::string_view key, const Dataset& dataset, const SpotCheck& check, Log& log) {
  if (const auto lines = summarize_problems(dataset.problems()); !lines.empty()) {
    log.warn("{}: the annotations have problems\n{}\n{}", key, fmt::join(lines, "\n"), kSeeCheck);
  }
  const std::set<std::string> missing = seek_files(key, dataset, check, log);
  if (check.decode) load_samples(key, dataset, missing, check, log);
}

std::vector<std::string> summarize_problems(std::span<const DataProblem> problems) {
  Named<std::pair<std::int64_t, const DataProblem*>> kinds;
  for (const DataProblem& problem : problems) {
    auto& [count, first] = kinds[problem.kind];
    if (count++ == 0) first = &problem;
  }
  std::vector by_count(kinds.begin(), kinds.end());
  std::ranges::stable_sort(by_count, std::greater(),
                           [](const auto& kind) { return kind.second.first; });
  std::vector<std::string> lines;
  for (const auto& [kind, found] : by_count) {
    const auto [count, first] = found;
    lines.push_back(
        fmt::format("{} x {} ({}{})", count, kind, count > 1 ? "first in " : "", first->file));
  }
  return lines;
}

}  // namespace keel
