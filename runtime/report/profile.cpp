#include "runtime/report/profile.h"

#include <algorithm>
#include <map>
#include <ranges>

#include <spdlog/fmt/fmt.h>

namespace keel {

Table busiest_events(std::vector<TimedEvent> events, std::int64_t steps, std::size_t count) {
  std::ranges::sort(events, {}, [](const TimedEvent& event) {
    return std::tuple{event.thread, event.start, -event.end};
  });
  struct Sum {
    double seconds = 0;
    double calls = 0;
  };
  std::map<std::string, Sum> sums;
  std::vector<const TimedEvent*> open;
  double total = 0;
  for (const TimedEvent& event : events) {
    while (!open.empty() &&
           (open.back()->thread != event.thread || open.back()->end <= event.start)) {
      open.pop_back();
    }
    const double seconds = event.end - event.start;
    if (open.empty()) {
      total += seconds;
    } else {
      sums[open.back()->name].seconds -= seconds;
    }
    sums[event.name].seconds += seconds;
    ++sums[event.name].calls;
    open.push_back(&event);
  }

  std::vector<std::pair<std::string, Sum>> ranked(sums.begin(), sums.end());
  std::ranges::sort(ranked, std::greater(), [](const auto& entry) { return entry.second.seconds; });
  Table table{"Where the time goes", {{"operator", "ms a step", "share", "calls a step"}}};
  const double per_step = 1 / static_cast<double>(steps);
  for (const auto& [name, sum] : ranked | std::views::take(count)) {
    constexpr std::size_t kLongestName = 60;
    table.rows.push_back({name.substr(0, kLongestName),
                          fmt::format("{:.2f}", 1000 * sum.seconds * per_step),
                          fmt::format("{:.1f}%", 100 * sum.seconds / total),
                          fmt::format("{:.0f}", sum.calls * per_step)});
  }
  return table;
}

std::string name_the_limit(std::span<const TimeSpent> ranks) {
  const auto starved = std::ranges::max_element(ranks, {}, &TimeSpent::data);
  const double data = starved->data / starved->total;
  // The other ranks also wait for the slowest rank, so only its wait measures the network alone.
  const auto slowest = std::ranges::min_element(ranks, {}, &TimeSpent::communication);
  const double communication = slowest->communication / slowest->total;
  const double compute = std::max(0.0, 1 - data - communication);
  const std::string shares =
      fmt::format("A step is {:.0f}% waiting for data, {:.0f}% compute and {:.0f}% communication.",
                  100 * data, 100 * compute, 100 * communication);

  // A data loader that keeps up is never waited for, so even a small share shows that it is too
  // slow.
  constexpr double kStarved = 0.1;
  if (data > kStarved && data >= communication) {
    return fmt::format(
        "The limit is data{}. {}\nRaise train_dataloader.num_workers, or give LoadImageFromFile a "
        "cache.",
        ranks.size() > 1 ? fmt::format(", on rank {}", starved - ranks.begin()) : "", shares);
  }
  if (communication > compute) {
    return fmt::format(
        "The limit is communication. {}\nRaise the batch size or accumulative_counts, or set "
        "runtime.gradient_compression to bf16.",
        shares);
  }
  return "The limit is compute. " + shares;
}

}  // namespace keel
