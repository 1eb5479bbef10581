#include <algorithm>
#include <map>
#include <vector>

#include <ATen/ATen.h>

#include "models/ops/loss/ctc.h"

namespace keel {
namespace {

// The probability of the paths so far that spell one prefix, by how they end.
struct Chances {
  double after_blank = 0;
  double after_symbol = 0;

  double total() const { return after_blank + after_symbol; }
};
using Beginning = std::pair<std::vector<std::int64_t>, Chances>;

std::vector<Beginning> extend(const std::vector<Beginning>& beginnings, const double* chance,
                              std::span<const std::int64_t> symbols, std::int64_t blank) {
  std::map<std::vector<std::int64_t>, Chances> next;
  for (const auto& [label, before] : beginnings) {
    next[label].after_blank += before.total() * chance[blank];
    if (!label.empty()) next[label].after_symbol += before.after_symbol * chance[label.back()];
    for (const std::int64_t symbol : symbols) {
      if (symbol == blank) continue;
      const bool repeats = !label.empty() && label.back() == symbol;
      std::vector<std::int64_t> longer = label;
      longer.push_back(symbol);
      next[longer].after_symbol += (repeats ? before.after_blank : before.total()) * chance[symbol];
    }
  }
  return {next.begin(), next.end()};
}

}  // namespace

std::vector<std::int64_t> ctc_beam_search(const at::Tensor& log_probabilities, std::int64_t blank,
                                          std::int64_t beam) {
  const at::Tensor chances = log_probabilities.to(at::kDouble).exp().nan_to_num().contiguous();
  // Apart from the blank and a repeat, only a frame's `beam` likeliest symbols can start one of the
  // best prefixes.
  const auto width = static_cast<std::size_t>(std::min(beam + 2, chances.size(1)));
  const at::Tensor likeliest =
      std::get<1>(chances.topk(static_cast<std::int64_t>(width))).contiguous();
  std::vector<Beginning> beginnings{{{}, {.after_blank = 1}}};
  for (std::int64_t t = 0; t < chances.size(0); ++t) {
    beginnings = extend(beginnings, chances[t].const_data_ptr<double>(),
                        {likeliest[t].const_data_ptr<std::int64_t>(), width}, blank);
    std::ranges::stable_sort(beginnings, std::greater(),
                             [](const Beginning& b) { return b.second.total(); });
    beginnings.resize(std::min(std::ssize(beginnings), beam));
    // Only the probabilities' ratios matter, and scaling keeps them from underflowing in a long
    // video.
    const double best = std::max(beginnings.front().second.total(), 1e-300);
    for (auto& [label, own] : beginnings) own = {own.after_blank / best, own.after_symbol / best};
  }
  return beginnings.front().first;
}

}  // namespace keel
