#include "runtime/data/worst_case.h"

#include <algorithm>
#include <queue>
#include <set>

#include "runtime/device/memory.h"

namespace keel {
namespace {

constexpr std::size_t kBulkiest = 3;
constexpr std::int64_t kSpread = 16;

std::set<std::int64_t> candidates_in(const Dataset& dataset) {
  using Entry = std::pair<std::int64_t, std::int64_t>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> bulkiest;
  for (std::int64_t index = 0; index < dataset.size(); ++index) {
    if (const std::int64_t bulk = dataset.bulk(index); bulk > 0) bulkiest.emplace(bulk, index);
    if (bulkiest.size() > kBulkiest) bulkiest.pop();
  }
  std::set<std::int64_t> indices;
  for (; !bulkiest.empty(); bulkiest.pop()) indices.insert(bulkiest.top().second);
  for (std::int64_t i = 0; i < kSpread; ++i) indices.insert(i * dataset.size() / kSpread);
  return indices;
}

}  // namespace

const Fields::Entry& largest_field(const Fields& fields) {
  return *std::ranges::max_element(fields, {},
                                   [](const auto& field) { return field.second.nbytes(); });
}

std::vector<Sample> load_worst_case(const Dataset& dataset, std::int64_t batch_size,
                                    const std::function<void(Sample&)>& finish) {
  const Unmetered as_in_the_loader;
  // The largest sample, and the longest on each of two axes, since a batch is padded on both.
  std::vector<Sample> extremes;
  const auto measure = [](const Sample& sample, std::int64_t rank) {
    const at::Tensor& field = largest_field(sample.fields).second;
    return std::pair{rank == 0 || rank > field.dim() ? 0 : field.size(rank - 1), field.nbytes()};
  };
  for (const std::int64_t index : candidates_in(dataset)) {
    try {
      Sample sample = dataset.load(index, RandomKey::worst_case());
      finish(sample);
      extremes.resize(3, sample);
      for (std::int64_t rank = 0; Sample& holder : extremes) {
        if (measure(sample, rank) > measure(holder, rank)) holder = sample;
        ++rank;
      }
    } catch (const Error& error) {
      if (error.fault() != Fault::input) throw;  // The loader reports a bad sample in its turn.
    }
  }
  if (extremes.empty()) return {};
  const Sample largest = extremes.front();
  if (batch_size == 2) extremes.erase(extremes.begin());
  extremes.resize(batch_size, largest);
  return extremes;
}

}  // namespace keel
