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
  const std::string text = fmt::format("{}", fmt::join(split(sample.reason, '\n'), ". "));
  return text.starts_with(sample.name) ? text : sample.name + ": " + text;
}

}  // namespace

std::vector<std::string> tabulate(const Survey& survey, const Classes& classes,
                                  std::size_t most_classes) {
  std::vector<std::string> lines;
  add_classes(survey, classes, most_classes, lines);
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
