#include "runtime/report/findings.h"

#include <algorithm>

#include "runtime/checkpoint/safetensors.h"
#include "runtime/core/text.h"
#include "runtime/report/class_results.h"
#include "runtime/report/markup.h"

namespace keel {
namespace {

constexpr std::size_t kHeadlines = 6;
constexpr std::int64_t kThumbnailSide = 480;

Json as_bytes(const Fields& fields) {
  std::vector<std::uint8_t> bytes;
  write_safetensors({fields.begin(), fields.end()}, [&](std::string_view piece) {
    bytes.insert(bytes.end(), piece.begin(), piece.end());
  });
  return Json::binary(std::move(bytes));
}

Fields from_bytes(const Json& bytes) {
  const std::string text(bytes.get_binary().begin(), bytes.get_binary().end());
  Fields fields;
  for (const auto& [name, field] : parse_safetensors(text, "a prediction"))
    fields[name] = field.clone();
  return fields;
}

}  // namespace

Findings::Findings(const Run& run, std::int64_t pictures)
    : task_(run.model.task(run.data)), step_(run.step), pictures_(pictures) {}

void Findings::keep_first(std::vector<Example>& examples) const {
  std::ranges::sort(examples, {}, [](const Example& e) { return std::pair(-e.rank, e.index); });
  if (std::ssize(examples) > pictures_)
    examples.erase(examples.begin() + pictures_, examples.end());
}

void Findings::add(const EvaluationBatch& position, const Fields& predictions) {
  const Batch& batch = position.batch;
  dataset_ = &position.dataset;
  for (std::int64_t row = 0; row < batch.size(); ++row) {
    const std::int64_t index = batch.indices[row];
    Fields prediction = row_of(predictions, row);
    const std::optional<double> fault = task_->review(batch, row, prediction, review_);
    has_the_worst_ = fault.has_value();
    // Otherwise examples are taken from all over the data, which is often sorted by class.
    const double rank = fault ? *fault : Random(RandomKey(index)).uniform();
    examples_.push_back({std::isnan(rank) ? std::numeric_limits<double>::max() : rank, index,
                         std::move(prediction)});
  }
  keep_first(examples_);
}

// The ranks agree on the examples first, so that only those travel.
void Findings::gather_examples(ProcessGroup& group) {
  Json ranks = Json::array();
  for (const Example& example : examples_) ranks.push_back({example.rank, example.index});
  std::vector<Example> chosen;
  for (const Json& share : group.gather(ranks)) {
    for (const Json& entry : share) chosen.push_back({entry[0], entry[1]});
  }
  keep_first(chosen);
  Json sent = Json::array();
  for (const Example& example : examples_) {
    if (group.is_leader() || std::ranges::count(chosen, example.index, &Example::index) == 0)
      continue;
    sent.push_back({example.rank, example.index, as_bytes(example.prediction)});
  }
  for (const Json& share : group.gather(sent)) {
    for (const Json& entry : share) examples_.push_back({entry[0], entry[1], from_bytes(entry[2])});
  }
  keep_first(examples_);
}

void Findings::finish(const Run& run, const Scalars& scores) {
  if (run.group.size() > 1) {
    for (const Json& share : run.group.gather(std::exchange(review_, {})))
      review_ += share.get<Review>();
    gather_examples(run.group);
  }
  scores_ = scores;
  tables_ = run.tables;
}

Scalars Findings::thresholds() const {
  Scalars by_class;
  for (const auto& [label, counts] : review_.scores) {
    const ScoreCounts::Point best = counts.best();
    if (best.recall > 0 && task_->takes_thresholds())
      by_class[task_->class_name(label)] = best.threshold;
  }
  return by_class;
}

std::vector<Drawing> Findings::draw() const {
  const Showing showing{.longest_side = kThumbnailSide};
  std::vector<Drawing> drawings;
  for (const auto& [rank, index, prediction] : examples_) {
    const Sample sample = dataset_->load(index, RandomKey());
    std::string png = task_->draw(sample, prediction, showing);
    if (png.empty()) break;
    drawings.push_back(
        {sample.name, std::move(png), has_the_worst_ ? task_->draw_labels(sample, showing) : ""});
  }
  return drawings;
}

std::string Findings::to_html(const std::vector<Drawing>& drawings) const {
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
  page += report_classes(review_, *task_);
  if (drawings.empty()) return page;
  page += has_the_worst_
              ? "<h2>The worst predictions</h2><p class=soft>The labels are on the left, and "
                "the prediction is on the right.</p><div class=\"grid wide\">"
              : "<h2>Predictions</h2><div class=grid>";
  for (const auto& [name, prediction, labels] : drawings)
    page += html::figure({labels, prediction}, name);
  return page + "</div>\n";
}

}  // namespace keel
