#include "runtime/report/findings.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/text.h"
#include "runtime/report/markup.h"

namespace keel {
namespace {

constexpr std::size_t kMostMatrixClasses = 40;
constexpr std::size_t kHeadlines = 6;
constexpr Showing kThumbnail{.longest_side = 480};

struct ClassTotals {
  double annotated = 0;
  double predicted = 0;
  double right = 0;

  double mistakes() const { return annotated + predicted - 2 * right; }
};

std::map<std::int64_t, ClassTotals> totals_of(const Confusions& confusions) {
  std::map<std::int64_t, ClassTotals> totals;
  for (const auto& [classes, count] : confusions) {
    totals[classes.first].annotated += static_cast<double>(count);
    totals[classes.second].predicted += static_cast<double>(count);
    if (classes.first == classes.second) totals[classes.first].right = static_cast<double>(count);
  }
  return totals;
}

// The confusion matrix's classes: if there are too many, those with the most mistakes. kNoClass
// goes last.
std::vector<std::int64_t> choose_classes(const std::map<std::int64_t, ClassTotals>& totals) {
  std::vector<std::int64_t> labels;
  labels.reserve(totals.size());
  for (const auto& [label, own] : totals) labels.push_back(label);
  std::ranges::stable_sort(labels, std::greater(),
                           [&](std::int64_t label) { return totals.at(label).mistakes(); });
  labels.resize(std::min(labels.size(), kMostMatrixClasses));
  std::ranges::sort(labels, {}, [](std::int64_t l) { return std::pair(l == kNoClass, l); });
  return labels;
}

}  // namespace

Findings::Findings(const Run& run, std::int64_t pictures)
    : task_(run.model.task(run.data)),
      step_(run.step),
      pictures_(run.group.is_leader() ? pictures : 0) {}

void Findings::add(const EvaluationBatch& position, const Fields& predictions) {
  const Batch& batch = position.batch;
  task_->count(batch, predictions, confusions_);
  // Examples are taken from all over the data, which is often sorted by class.
  const std::int64_t due = divide_up(pictures_ * position.number, position.count);
  for (std::int64_t row = 0; row < batch.size() && std::ssize(examples_) < due; ++row) {
    examples_.push_back({&position.dataset, batch.indices[row], row_of(predictions, row)});
  }
}

void Findings::finish(const Run& run, const Scalars& scores) {
  for (const Json& share : run.group.gather(std::exchange(confusions_, {}))) {
    for (const auto& [classes, count] : share.get<Confusions>()) confusions_[classes] += count;
  }
  scores_ = scores;
  tables_ = run.tables;
}

Named<std::string> Findings::draw() const {
  Named<std::string> pictures;
  for (const auto& [dataset, index, prediction] : examples_) {
    const Sample sample = dataset->load(index, RandomKey());
    std::string png = task_->draw(sample, prediction, kThumbnail);
    if (png.empty()) break;
    pictures[sample.name] = std::move(png);
  }
  return pictures;
}

std::string Findings::name_of(std::int64_t label) const {
  return label == kNoClass ? "(nothing)" : task_->class_name(label);
}

Table Findings::tally() const {
  Table table{"Precision and recall", {{"class", "annotated", "predicted", "precision", "recall"}}};
  for (const auto& [label, own] : totals_of(confusions_)) {
    if (label == kNoClass) continue;
    table.rows.push_back({name_of(label), fmt::to_string(own.annotated),
                          fmt::to_string(own.predicted), format_score(own.right / own.predicted),
                          format_score(own.right / own.annotated)});
  }
  return table;
}

std::string Findings::matrix() const {
  const auto totals = totals_of(confusions_);
  const std::vector<std::int64_t> labels = choose_classes(totals);
  std::string headings;
  std::string rows;
  for (const std::int64_t annotated : labels) {
    const std::string name = html::escape(name_of(annotated));
    headings += fmt::format("<th>{}</th>", name);
    rows += fmt::format("<tr><th>{}</th>", name);
    for (const std::int64_t predicted : labels) {
      const auto found = confusions_.find({annotated, predicted});
      if (found == confusions_.end()) {
        rows += "<td></td>";
        continue;
      }
      const double share = static_cast<double>(found->second) / totals.at(annotated).annotated;
      rows += fmt::format(R"(<td style="background:rgb({} / {:.2f}) " title="{:.1f}%">{}</td>)",
                          annotated == predicted ? "47 126 216" : "217 72 15",
                          0.7 * std::sqrt(share), 100 * share, found->second);
    }
    rows += "</tr>\n";
  }
  return fmt::format(
      "<h3>Confusion matrix</h3><p class=soft>Rows are what is annotated, and columns what was "
      "predicted.{}</p><div class=scroll><table class=matrix><thead><tr><th></th>{}</tr></thead>"
      "<tbody>{}</tbody></table></div>\n",
      labels.size() < totals.size() ? " These are the classes with the most mistakes." : "",
      headings, rows);
}

std::string Findings::to_html(const Named<std::string>& pictures) const {
  std::string page = fmt::format("<h2>Scores after step {}</h2><div class=scores>", step_);
  Table all{"All scores", {{"name", "value"}}};
  for (const auto& [name, value] : scores_) {
    all.rows.push_back({name, format_scalar(value)});
    if (all.rows.size() > 1 + kHeadlines) continue;
    page += fmt::format("<div><b>{}</b>{}</div>", format_scalar(value), html::escape(name));
  }
  page += "</div>\n";
  if (scores_.size() > kHeadlines) page += html::table(all);
  for (const Table& table : tables_) page += html::table(table);
  if (!confusions_.empty()) page += html::table(tally()) + matrix();
  if (pictures.empty()) return page;
  page += "<h2>Predictions</h2><div class=grid>";
  for (const auto& [name, png] : pictures) page += html::figure(png, name);
  return page + "</div>\n";
}

}  // namespace keel
