#include "runtime/engine/saved_predictions.h"

#include <algorithm>
#include <ranges>

#include <ATen/ATen.h>

#include "runtime/core/text.h"

namespace keel {
namespace {

// How many of their last parts two paths have in common.
std::ptrdiff_t common_ending(const fs::path& a, const fs::path& b) {
  const std::vector<fs::path> first(a.begin(), a.end());
  const std::vector<fs::path> second(b.begin(), b.end());
  return std::ranges::mismatch(first | std::views::reverse, second | std::views::reverse).in1 -
         first.rbegin();
}

auto at_line(const fs::path& file, std::int64_t number, const auto& action) {
  try {
    return action();
  } catch (const Json::exception& error) {
    throw InputError("{}:{}: is not a line that `trainer predict` writes for this task\n{}",
                     file.string(), number, error.what());
  }
}

}  // namespace

std::int64_t SavedPrediction::label_of(const Json& entry) const {
  const auto [known, is_new] = labels->try_emplace(entry.at("class"));
  if (!is_new) return known->second;
  const std::vector<std::string> names = dataset->classes().names;
  // Without names on both sides, the classes can only go by their numbers.
  const bool is_numbered =
      names.empty() || (known->first == json_text(entry.at("label")) && !are_class_ids(names));
  return known->second = is_numbered ? entry.at("label").get<std::int64_t>()
                                     : find_classes({known->first}, names).front();
}

Batch SavedPrediction::batch() const {
  return {.names = {dataset->name(index)}, .records = {dataset->record(index)}, .indices = {index}};
}

at::Tensor SavedPrediction::ranking(std::int64_t classes) const {
  at::Tensor scores = at::zeros({1, classes}, at::kDouble);
  for (const Json& entry : line.at("top")) {
    const std::int64_t label = label_of(entry);
    if (label < 0 || label >= classes) {
      throw InputError(
          "{}: its prediction has the class {}, which the dataset lacks\nList all of the model's "
          "classes in the dataset's metainfo.classes.",
          dataset->name(index), json_text(entry.at("class")));
    }
    scores[0][label] = entry.at("score").get<double>();
  }
  return scores;
}

void SavedPrediction::require_ranks(std::int64_t count, std::int64_t classes) const {
  if (std::ssize(line.at("top")) >= std::min(count, classes)) return;
  throw InputError(
      "the metric counts the best {} classes, and `trainer predict` writes {}\nUse `trainer test`.",
      count, line.at("top").size());
}

std::pair<std::array<at::Tensor, 3>, std::vector<const Json*>> SavedPrediction::detections(
    std::int64_t values) const {
  std::vector<double> boxes;
  std::vector<double> scores;
  std::vector<std::int64_t> own_labels;
  std::vector<const Json*> entries;
  for (const Json& entry : line.at("detections")) {
    if (label_of(entry) < 0) continue;
    for (std::int64_t i = 0; i < values; ++i) boxes.push_back(entry.at("box").at(i));
    scores.push_back(entry.at("score"));
    own_labels.push_back(label_of(entry));
    entries.push_back(&entry);
  }
  // The file has the digits of float32.
  return {{at::tensor(boxes, at::kFloat).view({1, std::ssize(scores), values}),
           at::tensor(scores, at::kFloat).unsqueeze(0), at::tensor(own_labels).unsqueeze(0)},
          entries};
}

std::optional<fs::path> SavedPredictions::file_at(const fs::path& path) {
  const fs::path file = fs::is_directory(path) ? path / "predictions.jsonl" : path;
  return file.extension() == ".jsonl" && fs::exists(file) ? std::optional(file) : std::nullopt;
}

SavedPredictions::SavedPredictions(const fs::path& file) : file_(file) {
  for_each_line(file, [&](std::string_view text, std::int64_t number) {
    at_line(file, number, [&] {
      const Json line = parse_json(text, fmt::format("{}:{}", file.string(), number));
      const fs::path input = fs::weakly_canonical(line.at("input").get<std::string>());
      lines_.emplace(input.filename(), Line{input, std::string(text), number});
      for (const char* key : {"detections", "texts"}) {
        for (const Json& found : line.value(key, Json::array())) {
          lowest_score_ = std::min(lowest_score_.value_or(1), found.at("score").get<double>());
        }
      }
    });
  });
}

// The images may have moved since, so the line whose path ends most like the sample's is its own.
const SavedPredictions::Line& SavedPredictions::line_of(const fs::path& sample) const {
  const fs::path path = fs::weakly_canonical(sample);
  const auto [first, last] = lines_.equal_range(path.filename());
  if (first == last) {
    throw InputError("{}: has no line for {}\nPredict on every sample of the data that is scored.",
                     file_.string(), sample.string());
  }
  const auto likeness = [&](const auto& entry) { return common_ending(entry.second.input, path); };
  const auto best = std::ranges::max_element(first, last, {}, likeness);
  for (auto other = std::next(best); other != last; ++other) {
    if (likeness(*other) < likeness(*best) || other->second.input == best->second.input) continue;
    throw InputError("{}: lines {} and {} may each be that of {}", file_.string(),
                     best->second.number, other->second.number, sample.string());
  }
  return best->second;
}

void SavedPredictions::for_each(const Dataset& dataset,
                                const std::function<void(const SavedPrediction&)>& visit) const {
  std::map<std::string, std::int64_t> labels;
  std::map<const Line*, std::string> owners;
  for (std::int64_t index = 0; index < dataset.size(); ++index) {
    const std::string sample =
        dataset.file(index).empty() ? dataset.name(index) : dataset.file(index);
    const Line& line = line_of(sample);
    if (const std::string& owner = owners.try_emplace(&line, sample).first->second;
        owner != sample) {
      throw InputError("{}:{}: is the only line for both {} and {}", file_.string(), line.number,
                       owner, sample);
    }
    at_line(file_, line.number, [&] {
      visit({&dataset, index, Json::parse(line.text), file_.parent_path(), &labels});
    });
  }
  const auto is_absent = [](const auto& entry) { return entry.second == kAbsentClass; };
  if (!labels.empty() && std::ranges::all_of(labels, is_absent)) {
    throw InputError("{}: none of its classes, such as '{}', is among the dataset's: {}",
                     file_.string(), labels.begin()->first, abridged(dataset.classes().names));
  }
}

}  // namespace keel
