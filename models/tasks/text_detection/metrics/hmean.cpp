// The ICDAR 2015 protocol, at each of several thresholds on the score.

#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>

#include "models/tasks/text_detection/parts.h"
#include "models/text/geos.h"
#include "models/text/text_metric.h"

namespace keel::text_detection {
namespace {

using text::Region;

// For each annotated text, the predictions that overlap it enough, in their order.
using Candidates = std::vector<std::vector<std::size_t>>;

class Matching {
 public:
  // Without `rearranges`, a prediction stays with the first text that takes it.
  Matching(const Candidates& candidates, std::vector<bool> allowed, bool rearranges)
      : candidates_(candidates),
        allowed_(std::move(allowed)),
        rearranges_(rearranges),
        owners_(allowed_.size()) {}

  double count() {
    double matches = 0;
    for (std::size_t truth = 0; truth < candidates_.size(); ++truth) {
      std::vector<bool> open = allowed_;
      matches += seat(truth, open) ? 1 : 0;
    }
    return matches;
  }

 private:
  bool seat(std::size_t truth, std::vector<bool>& open) {
    for (const std::size_t found : candidates_[truth]) {
      if (!open[found]) continue;
      open[found] = false;
      std::optional<std::size_t>& owner = owners_[found];
      if (owner && !(rearranges_ && seat(*owner, open))) continue;
      owner = truth;
      return true;
    }
    return false;
  }

  const Candidates& candidates_;
  std::vector<bool> allowed_;
  bool rearranges_;
  std::vector<std::optional<std::size_t>> owners_;
};

std::optional<text::Overlap> overlap_if_near(const Region& truth, const Region& found) {
  if (!text::Extent(truth.polygon).meets(text::Extent(found.polygon))) return std::nullopt;
  return text::overlap_of(truth.polygon, found.polygon);
}

// Its sums are the count of texts, and then for each threshold the predictions and the matches.
class Hmean final : public text::TextMetric {
 public:
  Hmean(const Options& options, const Context& context)
      : TextMetric(options, context, "icdar"),
        least_iou_(options.get_or("match_iou_thr", 0.5, kFraction)),
        most_ignored_(options.get_or("ignore_precision_thr", 0.5, kFraction)),
        rearranges_(options.one_of("strategy", {"vanilla", "max_matching"}) == "max_matching") {
    const Options sweep = options.section("pred_score_thrs");
    const double start = sweep.get_or("start", 0.3, kFraction);
    const double stop = sweep.get_or("stop", 0.9, {0, 2});
    const double step = sweep.get_or("step", 0.1, {1e-3, 2});
    if (stop <= start) sweep.fail("stop", "must be above start");
    // Counts the thresholds as NumPy's arange does, whose rounding lets the default reach 0.9.
    thresholds_.resize(static_cast<std::size_t>(std::ceil((stop - start) / step)));
    for (double steps = 0; double& threshold : thresholds_) threshold = start + step * steps++;
  }

 private:
  std::size_t sum_count() const override { return 1 + 2 * thresholds_.size(); }

  std::vector<Region> found_in(const Fields& predictions, std::int64_t image) const override {
    return found_regions(row_of(predictions, image));
  }

  bool lies_on_ignored(const Region& found, const text::TextImage& truth) const {
    return std::ranges::any_of(truth.regions, [&](const Region& region) {
      const auto overlap = region.ignored ? overlap_if_near(region, found) : std::nullopt;
      return overlap && overlap->shared / (text::area_of(found.polygon) + 1e-5) > most_ignored_;
    });
  }

  bool matches(const Region& truth, const Region& found) const {
    const auto overlap = overlap_if_near(truth, found);
    return overlap &&
           overlap->shared > least_iou_ * (overlap->first + overlap->second - overlap->shared);
  }

  void add(const text::TextImage& truth, const text::TextImage& found,
           std::span<double> sums) const override {
    for (const text::TextImage* image : {&truth, &found}) {
      if (std::ranges::any_of(image->regions, [](const auto& r) { return r.polygon.empty(); })) {
        throw InputError("{}: has a text without a polygon, which hmean cannot score", image->name);
      }
    }
    std::vector<Region> kept = found.regions;
    std::erase_if(kept, [&](const Region& region) { return lies_on_ignored(region, truth); });
    Candidates candidates;
    for (const Region& region : truth.regions) {
      if (region.ignored) continue;
      std::vector<std::size_t>& own = candidates.emplace_back();
      for (std::size_t i = 0; i < kept.size(); ++i) {
        if (matches(region, kept[i])) own.push_back(i);
      }
    }
    sums[0] += static_cast<double>(candidates.size());
    for (std::size_t i = 0; i < thresholds_.size(); ++i) {
      std::vector<bool> sure(kept.size());
      for (std::size_t k = 0; k < kept.size(); ++k) sure[k] = kept[k].score >= thresholds_[i];
      sums[1 + 2 * i] += static_cast<double>(std::count(sure.begin(), sure.end(), true));
      sums[2 + 2 * i] += Matching(candidates, sure, rearranges_).count();
    }
  }

  Scalars conclude(std::span<const double> sums) const override {
    const double texts = sums[0];
    Scalars best;
    for (std::size_t i = 0; i < thresholds_.size(); ++i) {
      const double found = sums[1 + 2 * i];
      const double matched = sums[2 + 2 * i];
      const double recall = texts == 0 ? 1 : matched / texts;
      const double precision = texts + found == 0 ? 1 : matched / std::max(found, 1.0);
      const double hmean = precision == 0 ? 0 : 2 * precision * recall / (precision + recall);
      if (best.empty() || hmean > best.at("hmean")) {
        best = {{"hmean", hmean}, {"precision", precision}, {"recall", recall}};
      }
    }
    return best;
  }

  double least_iou_;
  double most_ignored_;
  bool rearranges_;
  std::vector<double> thresholds_;
};

}  // namespace

void register_metric(Registry& registry) { registry.add<Metric, Hmean>("mmocr.HmeanIOUMetric"); }

}  // namespace keel::text_detection
