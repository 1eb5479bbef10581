// In the compressed form, a count from the fourth on is given as its difference from the one two
// places before. A number takes five bits a character, the lowest first, in two's complement.
#include "models/tasks/detection/data/segmentation.h"

#include <array>

#include "runtime/core/error.h"

namespace keel::detection {
namespace {

constexpr int kDigitBits = 5;
constexpr std::int64_t kDigitBase = 1 << kDigitBits;
constexpr char kZeroDigit = '0';
// The counts before this place stand for themselves.
constexpr std::size_t kFirstDifference = 3;

// Calls `visit(count)` for each. Returns false at the first that is not written as the format says.
bool for_each_count(std::string_view text, const auto& visit) {
  std::array<std::int64_t, 2> earlier{};
  for (std::size_t number = 0; !text.empty(); ++number) {
    std::int64_t count = 0;
    std::int64_t unit = 1;
    for (bool has_more = true; has_more; unit *= kDigitBase, text.remove_prefix(1)) {
      if (text.empty() || unit > kMaxPixels * kDigitBase) return false;
      const std::int64_t code = text.front() - kZeroDigit;
      if (code < 0 || code >= 2 * kDigitBase) return false;
      has_more = code >= kDigitBase;
      const std::int64_t digit = code % kDigitBase;
      count += unit * (!has_more && 2 * digit >= kDigitBase ? digit - kDigitBase : digit);
    }
    if (number >= kFirstDifference) count += earlier[number % 2];
    if (count < 0 || count > kMaxPixels) return false;
    visit(earlier[number % 2] = count);
  }
  return true;
}

}  // namespace

Segmentation Segmentation::of_counts(std::span<const std::int64_t> counts, Size size) {
  Segmentation result{.size = size};
  for (std::size_t i = 0; i < counts.size(); ++i) {
    std::int64_t rest = counts[i] - (i >= kFirstDifference ? counts[i - 2] : 0);
    for (bool has_more = true; has_more;) {
      const std::int64_t digit = (rest % kDigitBase + kDigitBase) % kDigitBase;
      rest = (rest - digit) / kDigitBase;
      has_more = rest != (2 * digit >= kDigitBase ? -1 : 0);
      result.counts += static_cast<char>(kZeroDigit + digit + (has_more ? kDigitBase : 0));
    }
  }
  return result;
}

Segmentation Segmentation::encoding(const RunMask& mask, Size size) {
  std::vector<std::int64_t> counts;
  std::int64_t done = 0;
  for (const auto& [column, top, bottom] : mask.runs()) {
    const std::int64_t gap = column * size.height + top - done;
    if (gap > 0 || counts.empty()) counts.insert(counts.end(), {gap, 0});
    counts.back() += bottom - top;
    done = column * size.height + bottom;
  }
  if (const std::int64_t rest = size.height * size.width - done; rest > 0) counts.push_back(rest);
  return of_counts(counts, size);
}

std::string Segmentation::flaw_of_counts() const {
  std::int64_t total = 0;
  if (!for_each_count(counts, [&](std::int64_t count) { total += count; })) {
    return "has counts that are not a run-length encoding of COCO's";
  }
  if (total == size.height * size.width && total > 0) return {};
  return fmt::format("has counts that add up to {} pixels, and its size is {} x {}", total,
                     size.width, size.height);
}

RunMask Segmentation::mask(Size image) const {
  if (!is_encoded()) return fill_outlines(polygons, image);
  RunMask mask;
  std::int64_t column = 0;
  std::int64_t row = 0;
  bool is_inside = false;
  for_each_count(counts, [&](std::int64_t count) {
    for (; row + count >= size.height; ++column) {
      if (is_inside) mask.add(column, row, size.height);
      count -= size.height - std::exchange(row, 0);
    }
    if (is_inside) mask.add(column, row, row + count);
    row += count;
    is_inside = !is_inside;
  });
  return mask;
}

}  // namespace keel::detection
