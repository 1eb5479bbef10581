#include "runtime/commands/comparing.h"

#include <algorithm>

#include "runtime/config/diff.h"
#include "runtime/config/load.h"
#include "runtime/config/writer.h"
#include "runtime/core/text.h"
#include "runtime/report/markup.h"
#include "runtime/report/sections.h"
#include "runtime/session/work_folder.h"

namespace keel {
namespace {

constexpr std::string_view kComparisonMark = "<section id=comparison>";
constexpr std::size_t kMostRuns = 20;

struct ComparedRun {
  std::string name;
  std::vector<MetricsLine> lines;
  Node config;
};

ComparedRun read_run(const std::string& path) {
  const WorkFolder folder(path);
  if (!folder.holds_a_run()) throw InputError("{}: is not the work folder of a run", path);
  std::optional<Node> config = folder.recorded_config();
  if (!config) {
    const fs::path file = locate_checkpoint(path) / "config.yaml";
    config = parse_resolved_config(read_file(file, kGibibyte), file.string());
  }
  return {path, read_metrics(folder.metrics()), *std::move(config)};
}

Table table_of(std::string title, const char* corner, const std::vector<ComparedRun>& runs) {
  Table table{std::move(title), {{corner}}};
  for (const ComparedRun& run : runs) table.rows[0].push_back(run.name);
  return table;
}

Table last_scores(const std::vector<ComparedRun>& runs) {
  Named<std::vector<std::string>> cells;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const auto set = [&](const std::string& name, std::string text) {
      cells[name].resize(runs.size());
      cells[name][i] = std::move(text);
    };
    const auto last =
        std::ranges::find(runs[i].lines | std::views::reverse, "val", &MetricsLine::phase);
    if (last == runs[i].lines.rend()) continue;
    set("step", std::to_string(last->step));
    for (const auto& [name, value] : last->values) set(name, format_scalar(value));
  }
  Table table = table_of("The last validation", "score", runs);
  for (auto& [name, row] : cells) {
    row.insert(row.begin(), name);
    table.rows.push_back(row);
  }
  return table;
}

Table differing_settings(const std::vector<ComparedRun>& runs) {
  Named<std::monostate> paths;
  for (const ComparedRun& run : runs) {
    for (const Difference& difference : differences(runs[0].config, run.config))
      paths[difference.path] = {};
  }
  paths.erase("work_dir");
  Table table = table_of("Settings that differ", "setting", runs);
  for (const std::string& path : paths.names()) {
    std::vector<std::string>& row = table.rows.emplace_back(1, path);
    for (const ComparedRun& run : runs) {
      const Node* value = run.config.find(path);
      row.push_back(value ? fmt::format("{:.2000}", to_inline_yaml(*value)) : "");
    }
  }
  return table;
}

}  // namespace

void compare_runs(const std::vector<std::string>& folders, const fs::path& out, Log& log) {
  if (folders.size() > kMostRuns)
    throw InputError("{} runs are more than the limit of {}", folders.size(), kMostRuns);
  if (fs::exists(out) && read_file(out, kGibibyte).find(kComparisonMark) == std::string::npos) {
    throw InputError(
        "--out {}: the file exists, and is no comparison of runs\nChoose another name.",
        out.string());
  }
  std::vector<ComparedRun> runs;
  std::ranges::transform(folders, std::back_inserter(runs), read_run);
  std::string body = fmt::format("{}<p class=legend>", kComparisonMark);
  std::vector<std::vector<MetricsLine>> metrics;
  for (const ComparedRun& run : runs) {
    body += fmt::format("<span>{}{}</span> ", html::swatch(metrics.size()), html::escape(run.name));
    metrics.push_back(run.lines);
  }
  const Table settings = differing_settings(runs);
  body += fmt::format(
      "</p>{}<div class=prose>{}</div>{}</section>", html::table(last_scores(runs)),
      settings.rows.size() > 1 ? html::table(settings) : "<p>Their settings are the same.</p>",
      report_curves(metrics));
  fs::create_directories(fs::absolute(out).parent_path());
  write_file_atomically(out, html::page("Runs compared", body, /*live=*/false));
  log.info("The comparison is {}", out.string());
}

}  // namespace keel
