#include "runtime/data/survey_report.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/core/text.h"

namespace keel {
namespace {

void add_classes(const Survey& survey, const Classes& classes, std::size_t most,
                 std::vector<std::string>& lines) {
  std::vector<std::size_t> shown(survey.classes.size());
  std::iota(shown.begin(), shown.end(), 0);
  const auto labels_of = [&](std::size_t label) { return survey.classes[label].labels; };
  const auto absent = std::ranges::count(shown, 0, labels_of);
  if (shown.size() > most) {
    std::ranges::stable_sort(shown, std::greater(), labels_of);
    const auto half = static_cast<std::ptrdiff_t>(most / 2);
    shown.erase(shown.begin() + half, shown.end() - half);
    lines.push_back(fmt::format("The {0} most and the {0} least frequent classes:", half));
  }
  lines.push_back(fmt::format("{:<28}{:>10}{:>10}", "class", "samples", "labels"));
  for (const std::size_t label : shown) {
    const std::string name = label < classes.names.size() ? classes.names[label] : "";
    lines.push_back(fmt::format("{:<28}{:>10}{:>10}", fmt::format("{} {}", label, name),
                                survey.classes[label].samples, labels_of(label)));
  }
  if (absent > 0) lines.push_back(fmt::format("Classes without a sample: {}", absent));
}

// Neighbouring values that mean the same, of which a soft mask has hundreds.
struct ValueRun {
  std::int64_t first;
  std::int64_t last;
  std::string meaning;
  Survey::ClassCount count;
};

std::vector<ValueRun> value_runs(const Survey& survey, bool join) {
  std::vector<ValueRun> runs;
  for (const auto& [key, count] : survey.values) {
    const auto& [value, meaning] = key;
    // The ends keep their rows, since they are most of a soft mask.
    const bool is_inner = runs.size() > 1 && key != survey.values.rbegin()->first;
    if (join && is_inner && runs.back().meaning == meaning) {
      runs.back().last = value;
      runs.back().count.labels += count.labels;
    } else {
      runs.push_back({value, value, meaning, count});
    }
  }
  return runs;
}

void add_values(const Survey& survey, std::size_t most, std::vector<std::string>& lines) {
  constexpr double kBarLength = 30;
  std::vector<ValueRun> runs = value_runs(survey, survey.values.size() > most);
  double total = 0;
  for (const ValueRun& run : runs) total += static_cast<double>(run.count.labels);
  if (runs.size() > most) {
    lines.push_back(fmt::format("The {} most frequent of {} values:", most, survey.values.size()));
    std::ranges::stable_sort(runs, std::greater(),
                             [](const ValueRun& run) { return run.count.labels; });
    runs.resize(most);
    std::ranges::stable_sort(runs, {}, &ValueRun::first);
  }
  lines.push_back(fmt::format("{:<12}{:<28}{:>10}{:>14}{:>9}", "mask value", "becomes", "samples",
                              "pixels", "share"));
  for (const auto& [first, last, meaning, count] : runs) {
    const double share = static_cast<double>(count.labels) / total;
    const bool single = first == last;
    const std::string line =
        fmt::format("{:<12}{:<28}{:>10}{:>14}{:>8.2f}%  {}",
                    single ? std::to_string(first) : fmt::format("{}..{}", first, last), meaning,
                    single ? std::to_string(count.samples) : "", count.labels, 100 * share,
                    std::string(std::lround(share * kBarLength), '#'));
    lines.emplace_back(trim(line));
  }
}

void add_sizes(const Measurements& sizes, std::vector<std::string>& lines) {
  if (sizes.empty()) return;
  lines.emplace_back();
  lines.push_back(fmt::format("{:<28}{:>10}{:>10}{:>10}{:>10}{:>10}", "size", "least", "5%",
                              "median", "95%", "most"));
  for (const auto& [name, values] : sizes) {
    if (values.empty()) continue;
    std::string line = fmt::format("{:<28}", name);
    for (const double share : {0.0, 0.05, 0.5, 0.95, 1.0}) {
      const double value = values[std::lround(share * static_cast<double>(values.size() - 1))];
      line += fmt::format("{:>10g}", std::round(value * 10) / 10);
    }
    lines.push_back(line);
  }
}

// An error's advice follows on the same line, so that the list can be searched and counted.
std::string on_one_line(const BadSample& sample) {
  std::string text;
  for (const std::string_view line : split(sample.reason, '\n')) {
    if (!text.empty()) text += text.ends_with('.') ? " " : ". ";
    text += line;
  }
  return text.starts_with(sample.name) ? text : sample.name + ": " + text;
}

}  // namespace

std::vector<std::string> tabulate(const Survey& survey, const Classes& classes,
                                  std::size_t most_classes) {
  std::vector<std::string> lines;
  if (survey.values.empty()) {
    add_classes(survey, classes, most_classes, lines);
  } else {
    add_values(survey, most_classes, lines);
  }
  add_sizes(survey.sizes, lines);
  return lines;
}

std::vector<std::string> list_problems(const Survey& survey,
                                       const std::vector<DataProblem>& problems) {
  std::vector<std::string> lines;
  std::ranges::transform(survey.bad, std::back_inserter(lines), on_one_line);
  std::ranges::transform(survey.rejected, std::back_inserter(lines), on_one_line);
  for (const auto& [file, kind, detail] : problems) {
    lines.push_back(fmt::format("{}: {}{}{}", file, kind, detail.empty() ? "" : ": ", detail));
  }
  return lines;
}

}  // namespace keel
