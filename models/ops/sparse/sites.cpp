#include "models/ops/sparse/sites.h"

#include <algorithm>

#include <ATen/ATen.h>

namespace keel {
namespace {

constexpr unsigned kAxisBits = 16;

std::uint64_t key_of(const Sites::Cell& cell) {
  auto key = static_cast<std::uint64_t>(cell.cloud);
  for (const std::int64_t at : cell.place) key = key << kAxisBits | static_cast<std::uint64_t>(at);
  return key;
}

bool is_within(const Zyx& place, const Zyx& grid) {
  for (int axis = 0; axis < 3; ++axis) {
    if (place[axis] < 0 || place[axis] >= grid[axis]) return false;
  }
  return true;
}

// Calls `visit` with each place from `first` to `last`, ends included, in order.
void for_each_place(const Zyx& first, const Zyx& last, const auto& visit) {
  for (std::int64_t z = first[0]; z <= last[0]; ++z) {
    for (std::int64_t y = first[1]; y <= last[1]; ++y) {
      for (std::int64_t x = first[2]; x <= last[2]; ++x) visit(Zyx{z, y, x});
    }
  }
}

}  // namespace

Zyx SparseKernel::output_grid(const Zyx& grid) const {
  Zyx result{};
  for (int axis = 0; axis < 3; ++axis) {
    const std::int64_t spare = grid[axis] + 2 * padding[axis] - size[axis];
    result[axis] = spare < 0 ? 0 : spare / stride[axis] + 1;
  }
  return result;
}

Sites::Sites(const Zyx& grid, const std::vector<Cell>& cells) : grid_(grid) {
  TORCH_CHECK(std::ranges::max(grid) <= kMaxGridSide, "a grid is too large");
  keys_.reserve(cells.size());
  for (const Cell& cell : cells) {
    TORCH_CHECK(cell.cloud >= 0 && cell.cloud < kMaxGridSide && is_within(cell.place, grid),
                "a cell is outside its grid");
    keys_.push_back(key_of(cell));
  }
  std::ranges::sort(keys_);
  keys_.erase(std::ranges::unique(keys_).begin(), keys_.end());
}

Sites::Cell Sites::operator[](std::int64_t row) const {
  const auto part = [key = keys_.at(row)](unsigned number) -> std::int64_t {
    return static_cast<std::uint16_t>(key >> number * kAxisBits);
  };
  return {part(3), {part(2), part(1), part(0)}};
}

std::int64_t Sites::row_of(const Cell& cell) const {
  const auto found = std::ranges::lower_bound(keys_, key_of(cell));
  TORCH_CHECK(found != keys_.end() && *found == key_of(cell), "a cell is not in use");
  return found - keys_.begin();
}

Sites Sites::reached_by(const SparseKernel& kernel) const {
  const Zyx output = kernel.output_grid(grid_);
  std::vector<Cell> reached;
  for (std::int64_t row = 0; row < size(); ++row) {
    const Cell cell = (*this)[row];
    Zyx first{};
    Zyx last{};
    for (int axis = 0; axis < 3; ++axis) {
      const std::int64_t padded = cell.place[axis] + kernel.padding[axis];
      const std::int64_t stride = kernel.stride[axis];
      first[axis] = std::max<std::int64_t>(padded - kernel.size[axis] + stride, 0) / stride;
      last[axis] = std::min(padded / stride, output[axis] - 1);
    }
    for_each_place(first, last, [&](const Zyx& place) { reached.push_back({cell.cloud, place}); });
  }
  return {output, reached};
}

// Under one tap, later outputs read later inputs, so each tap is one walk along both lists.
IndexPairs Sites::pair_with(const Sites& outputs, const SparseKernel& kernel) const {
  std::vector<std::int64_t> counts{size(), outputs.size()};
  std::vector<std::int64_t> from;
  std::vector<std::int64_t> to;
  const Zyx last_tap{kernel.size[0] - 1, kernel.size[1] - 1, kernel.size[2] - 1};
  for_each_place({}, last_tap, [&](const Zyx& tap) {
    const std::int64_t before = std::ssize(from);
    for (std::int64_t output = 0, input = 0; output < outputs.size(); ++output) {
      Cell cell = outputs[output];
      for (int axis = 0; axis < 3; ++axis) {
        cell.place[axis] =
            cell.place[axis] * kernel.stride[axis] - kernel.padding[axis] + tap[axis];
      }
      if (!is_within(cell.place, grid_)) continue;
      const std::uint64_t key = key_of(cell);
      while (input < size() && keys_[input] < key) ++input;
      if (input == size() || keys_[input] != key) continue;
      from.push_back(input);
      to.push_back(output);
    }
    counts.push_back(std::ssize(from) - before);
  });
  return {at::stack({at::tensor(from), at::tensor(to)}), at::tensor(counts)};
}

}  // namespace keel
