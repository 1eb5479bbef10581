#include "runtime/report/sections.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "runtime/core/json.h"
#include "runtime/core/text.h"
#include "runtime/report/chart.h"
#include "runtime/report/markup.h"

namespace keel {
namespace {

constexpr std::size_t kMostCharts = 18;
constexpr std::size_t kMostIncidents = 50;

// For each name, a curve for each run.
Named<std::vector<html::Curve>> curves_of(const std::vector<std::vector<MetricsLine>>& runs,
                                          std::string_view phase) {
  Named<std::vector<html::Curve>> curves;
  for (std::size_t run = 0; run < runs.size(); ++run) {
    for (const MetricsLine& line : runs[run]) {
      for (const auto& [name, value] : line.values) {
        if (line.phase != phase || (curves.size() == kMostCharts && !curves.contains(name)))
          continue;
        curves[name].resize(runs.size());
        curves[name][run].push_back({static_cast<double>(line.step), value});
      }
    }
  }
  return curves;
}

std::string incident_row(const fs::path& folder) {
  const fs::path file = folder / "incident.json";
  const Json facts = parse_json(read_file(file, 16 * kMebibyte), file.string());
  const Json& first_bad = facts.at("rerun").at("first_bad");
  return fmt::format("<tr><td>{}</td><td>{}</td><td>{}</td><td>{}</td><td>{}</td></tr>\n",
                     facts.at("step").get<std::int64_t>(), html::escape(facts.value("symptom", "")),
                     html::escape(first_bad.is_null() ? "" : first_bad.value("name", "")),
                     html::escape(abridged(facts.at("samples"), 2)),
                     html::escape(folder.filename().string()));
}

}  // namespace

std::string report_curves(const std::vector<std::vector<MetricsLine>>& runs) {
  std::string page;
  for (const auto& [phase, title] : {std::pair{"train", "Training"}, {"val", "Validation"}}) {
    const Named<std::vector<html::Curve>> curves = curves_of(runs, phase);
    if (curves.empty()) continue;
    page += fmt::format("<h2>{}, by step</h2><div class=grid>", title);
    for (const auto& [name, own] : curves)
      page += runs.size() == 1 ? html::chart(name, own[0]) : html::chart_together(name, own);
    page += "</div>\n";
    if (curves.size() < kMostCharts) continue;
    page += "<p class=soft>Any further curves are in TensorBoard and in metrics.jsonl.</p>\n";
  }
  return page;
}

std::string report_incidents(const fs::path& folder) {
  std::set<fs::path, std::greater<>> incidents;
  std::error_code absent;
  for (const fs::path& each : fs::directory_iterator(folder, absent)) {
    if (fs::exists(each / "incident.json", absent)) incidents.insert(each);
  }
  if (incidents.empty()) return "<h2>Incidents</h2><p>None.</p>\n";
  std::string rows;
  for (const fs::path& each : incidents | std::views::take(kMostIncidents)) {
    rows += incident_row(each);
  }
  return fmt::format(
      "<h2>Incidents</h2><p>{} in all, the latest first.</p><table class=prose><tr><th>step</th>"
      "<th>symptom</th><th>first bad value</th><th>samples</th><th>folder in incidents/</th></tr>"
      "{}</table>\n",
      incidents.size(), rows);
}

std::string report_time(const Progress& progress) {
  const Scalars parts{{"starting up", progress.seconds_in(Activity::starting)},
                      {"waiting for data", progress.seconds_in(Activity::loading)},
                      {"computing", progress.seconds_in(Activity::computing)},
                      {"running hooks", progress.seconds_in(Activity::running_hooks)},
                      {"evaluating", progress.seconds_in(Activity::evaluating)},
                      {"saving", progress.seconds_in(Activity::saving)}};
  double total = 0;
  for (const auto& [name, seconds] : parts) total += seconds;
  std::string rows;
  for (const auto& [name, seconds] : parts) {
    rows += fmt::format(
        R"(<tr><th>{0}</th><td>{1}</td><td>{2:.1f}%</td><td><meter max="100" value="{2:.1f}">)"
        "</meter></td></tr>\n",
        name, seconds < 60 ? fmt::format("{:.1f} s", seconds) : format_duration(seconds),
        100 * seconds / total);
  }
  const bool starves = parts.at("waiting for data") > std::max(1.0, parts.at("computing") / 4);
  return fmt::format(
      "<h2>Where the time went</h2><p class=soft>On rank 0, since the run last started.</p>"
      "<table><tbody>{}</tbody></table>{}\n",
      rows, starves ? "<p>The loader holds the run back. Try a higher num_workers.</p>" : "");
}

}  // namespace keel
