#include "models/image/run_mask.h"

#include <algorithm>
#include <cstring>
#include <iterator>

#include <ATen/ATen.h>

namespace keel {
namespace {

std::pair<std::int32_t, std::int32_t> start_of(const PixelRun& run) {
  return {run.column, run.top};
}

RunMask mask_of_sorted(const std::vector<PixelRun>& runs) {
  RunMask mask;
  for (const auto& [column, top, bottom] : runs) mask.add(column, top, bottom);
  return mask;
}

// Calls `visit(run, crossing)` for each of `own`, with the runs of `other` that overlap it.
void for_each_crossing(const std::vector<PixelRun>& own, const std::vector<PixelRun>& other,
                       const auto& visit) {
  auto first = other.begin();
  for (const PixelRun& run : own) {
    while (first != other.end() && std::pair(first->column, first->bottom) <= start_of(run))
      ++first;
    auto end = first;
    while (end != other.end() && start_of(*end) < std::pair(run.column, run.bottom)) ++end;
    visit(run, std::span(first, end));
  }
}

}  // namespace

// It goes along the rows, as the memory does, and skips those that equal the one above.
RunMask RunMask::of_bitmap(const at::Tensor& bitmap, std::int64_t top, std::int64_t left) {
  const at::Tensor flags = bitmap.to(at::kBool).contiguous();
  const auto [height, width] = size_of(flags);
  const auto* pixels = static_cast<const std::uint8_t*>(flags.const_data_ptr());
  const std::vector<std::uint8_t> blank(width);
  std::vector<std::int32_t> tops(width);
  std::vector<PixelRun> runs;
  for (std::int64_t y = 0; y <= height && width > 0; ++y) {
    const std::uint8_t* above = y > 0 ? pixels + (y - 1) * width : blank.data();
    const std::uint8_t* row = y < height ? pixels + y * width : blank.data();
    if (std::memcmp(above, row, width) == 0) continue;
    const auto here = static_cast<std::int32_t>(top + y);
    for (std::int64_t x = 0; x < width; ++x) {
      if (row[x] == above[x]) continue;
      if (row[x] == 0) runs.push_back({static_cast<std::int32_t>(left + x), tops[x], here});
      tops[x] = here;
    }
  }
  std::ranges::sort(runs, {}, start_of);
  return mask_of_sorted(runs);
}

RunMask RunMask::of_box(const Box& box) {
  RunMask mask;
  for (std::int64_t x = box.left; x < box.left + box.size.width; ++x) {
    mask.add(x, box.top, box.top + box.size.height);
  }
  return mask;
}

void RunMask::add(std::int64_t column, std::int64_t top, std::int64_t bottom) {
  if (top >= bottom) return;
  const PixelRun run{static_cast<std::int32_t>(column), static_cast<std::int32_t>(top),
                     static_cast<std::int32_t>(bottom)};
  if (empty() || runs_.back().column != run.column || runs_.back().bottom < run.top) {
    runs_.push_back(run);
  } else {
    runs_.back().bottom = std::max(runs_.back().bottom, run.bottom);
  }
}

std::int64_t RunMask::area() const {
  std::int64_t area = 0;
  for (const PixelRun& run : runs_) area += run.bottom - run.top;
  return area;
}

Box RunMask::bounds() const {
  if (empty()) return {};
  const std::int64_t top = std::ranges::min(runs_, {}, &PixelRun::top).top;
  const std::int64_t bottom = std::ranges::max(runs_, {}, &PixelRun::bottom).bottom;
  const std::int64_t left = runs_.front().column;
  return {top, left, {bottom - top, runs_.back().column + 1 - left}};
}

Point RunMask::centre() const {
  Point sum{0, 0};
  for (const auto& [column, top, bottom] : runs_) {
    const double length = bottom - top;
    sum = {sum.x + length * column, sum.y + length * (top + bottom - 1) / 2};
  }
  const auto count = static_cast<double>(std::max(area(), 1L));
  return {sum.x / count, sum.y / count};
}

at::Tensor RunMask::bitmap(const Box& window) const {
  at::Tensor bitmap = at::zeros({window.size.height, window.size.width}, at::kByte);
  auto pixels = bitmap.accessor<std::uint8_t, 2>();
  const RunMask inside = shifted(-window.top, -window.left, window.size);
  for (const auto& [column, top, bottom] : inside.runs_) {
    for (std::int32_t row = top; row < bottom; ++row) pixels[row][column] = 1;
  }
  return bitmap;
}

std::int64_t RunMask::shared_area(const RunMask& other) const {
  std::int64_t area = 0;
  for_each_crossing(runs_, other.runs_, [&](const PixelRun& run, auto crossing) {
    for (const PixelRun& part : crossing) {
      area += std::min(run.bottom, part.bottom) - std::max(run.top, part.top);
    }
  });
  return area;
}

RunMask RunMask::united(const RunMask& other) const {
  std::vector<PixelRun> both;
  std::ranges::merge(runs_, other.runs_, std::back_inserter(both), {}, start_of, start_of);
  return mask_of_sorted(both);
}

RunMask RunMask::without(const RunMask& other) const {
  RunMask rest;
  for_each_crossing(runs_, other.runs_, [&](const PixelRun& run, auto crossing) {
    std::int32_t top = run.top;
    for (const PixelRun& part : crossing)
      rest.add(run.column, std::exchange(top, part.bottom), part.top);
    rest.add(run.column, top, run.bottom);
  });
  return rest;
}

RunMask RunMask::shifted(std::int64_t down, std::int64_t right, Size size) const {
  RunMask moved;
  for (const auto& [column, top, bottom] : runs_) {
    if (column + right < 0 || column + right >= size.width) continue;
    moved.add(column + right, std::max(top + down, 0L), std::min(bottom + down, size.height));
  }
  return moved;
}

RunMask RunMask::flipped(bool horizontal, bool vertical, Size size) const {
  const auto height = static_cast<std::int32_t>(size.height);
  const auto width = static_cast<std::int32_t>(size.width);
  RunMask mirrored = *this;
  for (PixelRun& run : mirrored.runs_) {
    if (horizontal) run.column = width - 1 - run.column;
    if (vertical) run = {run.column, height - run.bottom, height - run.top};
  }
  std::ranges::sort(mirrored.runs_, {}, start_of);
  return mirrored;
}

RunMask RunMask::resampled(std::span<const std::int64_t> rows,
                           std::span<const std::int64_t> columns) const {
  const auto first_from = [](std::span<const std::int64_t> lines, std::int64_t line) {
    return std::ranges::lower_bound(lines, line) - lines.begin();
  };
  RunMask result;
  if (empty()) return result;
  const std::int64_t end = first_from(columns, runs_.back().column + 1);
  for (std::int64_t x = first_from(columns, runs_.front().column); x < end; ++x) {
    for (const PixelRun& run : std::ranges::equal_range(runs_, columns[x], {}, &PixelRun::column)) {
      result.add(x, first_from(rows, run.top), first_from(rows, run.bottom));
    }
  }
  return result;
}

}  // namespace keel
