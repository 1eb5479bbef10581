#include "runtime/report/class_results.h"

#include <algorithm>
#include <cmath>

#include "runtime/report/chart.h"
#include "runtime/report/markup.h"

namespace keel {
namespace {

constexpr std::size_t kMostMatrixClasses = 30;
constexpr std::size_t kMostCurves = 12;

struct ClassTotals {
  double annotated = 0;
  double predicted = 0;
  double right = 0;
};

class ClassResults {
 public:
  ClassResults(const Review& review, const Task& task) : review_(review), task_(task) {
    for (const auto& [classes, count] : review.confusions) {
      totals_[classes.first].annotated += static_cast<double>(count);
      totals_[classes.second].predicted += static_cast<double>(count);
      if (classes.first == classes.second)
        totals_[classes.first].right = static_cast<double>(count);
    }
  }

  Table tally() const {
    Table table{"Precision and recall",
                {{"class", "annotated", "predicted", "precision", "recall"}}};
    const bool has_scores = !review_.scores.empty();
    if (has_scores) table.rows[0].insert(table.rows[0].end(), {"AP", "best threshold", "F1 there"});
    for (const auto& [label, own] : totals_) {
      if (label == kNoClass) continue;
      std::vector<std::string>& row = table.rows.emplace_back(std::vector{
          name_of(label), fmt::to_string(own.annotated), fmt::to_string(own.predicted),
          format_score(own.right / own.predicted), format_score(own.right / own.annotated)});
      if (!has_scores) continue;
      const ScoreCounts counts =
          review_.scores.contains(label) ? review_.scores.at(label) : ScoreCounts();
      const ScoreCounts::Point best = counts.best();
      row.insert(row.end(), {format_score(counts.annotated > 0 ? counts.average_precision() : NAN),
                             format_score(best.recall > 0 ? best.threshold : NAN, 2),
                             format_score(best.f1())});
    }
    return table;
  }

  std::string matrix() const {
    const std::vector<std::int64_t> labels = most_confused();
    std::string headings;
    std::string rows;
    for (const std::int64_t annotated : labels) {
      const std::string name = html::escape(name_of(annotated));
      headings += fmt::format("<th>{}</th>", name);
      rows += fmt::format("<tr><th>{}</th>", name);
      for (const std::int64_t predicted : labels) rows += cell(annotated, predicted);
      rows += "</tr>\n";
    }
    return fmt::format(
        "<h3>Confusion matrix</h3><p class=soft>Rows are what is annotated, and columns what was "
        "predicted.{}</p><div class=scroll><table class=matrix><thead><tr><th></th>{}</tr></thead>"
        "<tbody>{}</tbody></table></div>\n",
        labels.size() < totals_.size() ? " These are the classes of the commonest mistakes." : "",
        headings, rows);
  }

  std::string curves() const {
    std::vector<std::pair<double, std::int64_t>> worst_first;
    for (const auto& [label, counts] : review_.scores) {
      if (counts.best().recall > 0) worst_first.emplace_back(counts.average_precision(), label);
    }
    if (worst_first.empty()) return {};
    std::ranges::sort(worst_first);
    std::string page = fmt::format(
        "<h3>Precision against recall</h3><p class=soft>The dot is the score threshold with the "
        "best F1, "
        "which <code>--thresholds best</code> takes.{}</p><div class=grid>",
        worst_first.size() > kMostCurves
            ? fmt::format(" Of the {} classes that were found at all, these have the lowest AP.",
                          worst_first.size())
            : "");
    worst_first.resize(std::min(worst_first.size(), kMostCurves));
    for (const auto& [area, label] : worst_first) {
      const ScoreCounts& counts = review_.scores.at(label);
      html::Curve points{{0, counts.curve().front().precision}};
      for (const ScoreCounts::Point& point : counts.curve())
        points.push_back({point.recall, point.precision});
      const ScoreCounts::Point best = counts.best();
      page += html::share_chart(name_of(label),
                                fmt::format("AP {:.3f}, threshold {:.2f}", area, best.threshold),
                                points, {best.recall, best.precision});
    }
    return page + "</div>\n";
  }

 private:
  std::string name_of(std::int64_t label) const {
    return label == kNoClass ? "(nothing)" : task_.class_name(label);
  }

  // Classes are taken in the pairs that are confused most, so that the matrix shows with what.
  // kNoClass goes last.
  std::vector<std::int64_t> most_confused() const {
    std::vector<std::pair<Confusions::key_type, std::int64_t>> cells(review_.confusions.begin(),
                                                                     review_.confusions.end());
    std::ranges::stable_sort(cells, std::greater(), [](const auto& cell) {
      return cell.first.first == cell.first.second ? 0 : cell.second;
    });
    std::vector<std::int64_t> labels;
    for (const auto& [classes, count] : cells) {
      for (const std::int64_t label : {classes.first, classes.second}) {
        if (labels.size() < kMostMatrixClasses && std::ranges::count(labels, label) == 0)
          labels.push_back(label);
      }
    }
    std::ranges::sort(labels, {}, [](std::int64_t l) { return std::pair(l == kNoClass, l); });
    return labels;
  }

  std::string cell(std::int64_t annotated, std::int64_t predicted) const {
    const auto found = review_.confusions.find({annotated, predicted});
    if (found == review_.confusions.end()) return "<td></td>";
    const double share = static_cast<double>(found->second) / totals_.at(annotated).annotated;
    return fmt::format(R"(<td style="background:rgb({} / {:.2f}) " title="{:.1f}%">{}</td>)",
                       annotated == predicted ? "47 126 216" : "217 72 15", 0.7 * std::sqrt(share),
                       100 * share, found->second);
  }

  const Review& review_;
  const Task& task_;
  std::map<std::int64_t, ClassTotals> totals_;
};

}  // namespace

std::string report_classes(const Review& review, const Task& task) {
  if (review.confusions.empty()) return {};
  const ClassResults results(review, task);
  return html::table(results.tally()) + results.matrix() + results.curves();
}

}  // namespace keel
