#include "runtime/data/batch_plan.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <span>

#include "runtime/core/timeline.h"

namespace keel {
namespace {

// Samples wait in their group's bucket until it holds a micro-batch. The leftovers go last.
void gather_groups(std::span<std::int64_t> order, std::span<const std::uint8_t> groups,
                   std::int64_t micro_batch_size) {
  std::array<std::vector<std::int64_t>, 2> buckets;
  auto next = order.begin();  // It never passes the sample being read.
  const auto pour = [&](std::vector<std::int64_t>& bucket) {
    next = std::ranges::copy(bucket, next).out;
    bucket.clear();
  };
  for (const std::int64_t index : order) {
    std::vector<std::int64_t>& bucket = buckets.at(groups[index]);
    bucket.push_back(index);
    if (std::ssize(bucket) == micro_batch_size) pour(bucket);
  }
  std::ranges::for_each(buckets, pour);
}

}  // namespace

BatchPlan::BatchPlan(std::int64_t dataset_size, BatchShape shape, Sampling sampling, RandomKey key)
    : dataset_size_(dataset_size), shape_(shape), sampling_(std::move(sampling)), key_(key) {}

std::int64_t BatchPlan::steps_per_epoch() const {
  if (sampling_.drop_last && !sampling_.infinite) return dataset_size_ / shape_.total();
  return divide_up(dataset_size_, shape_.total());
}

std::int64_t BatchPlan::samples_in(std::int64_t step) const {
  const auto [begin, end] = positions_of(step);
  return end - begin;
}

std::int64_t BatchPlan::micro_batches_in(std::int64_t step) const {
  return divide_up(samples_in(step), shape_.micro_batch_size);
}

std::vector<PlannedBatch> BatchPlan::share(std::int64_t step, int rank, int ranks, bool evened) {
  const auto [begin, end] = positions_of(step);
  const RandomKey sample_key = key_.fold("sample");
  const RandomKey forward_key = key_.fold("forward").fold(step);
  std::vector<PlannedBatch> batches;
  for (std::int64_t number = rank; number < micro_batches_in(step); number += ranks) {
    PlannedBatch batch{number, forward_key.fold(number)};
    const std::int64_t first = begin + number * shape_.micro_batch_size;
    for (auto at = first; at < std::min(first + shape_.micro_batch_size, end); ++at) {
      batch.samples.push_back({index_at(at), sample_key.fold(at)});
    }
    batches.push_back(std::move(batch));
  }
  if (evened && std::ssize(batches) < divide_up(micro_batches_in(step), ranks)) {
    batches.push_back(
        {micro_batches_in(step), forward_key, {{index_at(begin), sample_key.fold(begin)}}, true});
  }
  for (PlannedBatch& batch : batches) batch.step = step;
  return batches;
}

BatchPlan::Positions BatchPlan::positions_of(std::int64_t step) const {
  const std::int64_t done = step - 1;
  if (sampling_.infinite) return {done * shape_.total(), step * shape_.total()};
  const std::int64_t pass_begin = done / steps_per_epoch() * dataset_size_;
  const std::int64_t begin = pass_begin + done % steps_per_epoch() * shape_.total();
  return {begin, std::min(begin + shape_.total(), pass_begin + dataset_size_)};
}

std::vector<std::int64_t> BatchPlan::order_of(std::int64_t pass) const {
  std::vector<std::int64_t> order;
  if (sampling_.order) {
    order = sampling_.order(dataset_size_, key_.fold("order").fold(pass));
  } else {
    order.resize(dataset_size_);
    std::iota(order.begin(), order.end(), 0);
  }
  if (sampling_.groups.empty()) return order;
  // Where passes run on, the first few samples fill up the last micro-batch of the pass before.
  const std::int64_t size = shape_.micro_batch_size;
  const std::int64_t owed = sampling_.infinite ? (size - pass * dataset_size_ % size) % size : 0;
  gather_groups(std::span(order).subspan(std::min(owed, dataset_size_)), sampling_.groups, size);
  return order;
}

std::int64_t BatchPlan::index_at(std::int64_t position) {
  if (!sampling_.order && sampling_.groups.empty()) return position % dataset_size_;
  if (const std::int64_t pass = position / dataset_size_; pass != cached_pass_) {
    order_ = order_of(pass);
    cached_pass_ = pass;
  }
  return order_[position % dataset_size_];
}

}  // namespace keel
