#include "runtime/session/metrics_file.h"

#include <fstream>

#include "runtime/core/json.h"

namespace keel {
namespace {

constexpr std::string_view kLineStart = R"({"phase": ")";

bool is_whole_record(const auto& record) {
  return record.contains("phase") && record["phase"].is_string() && record.contains("step") &&
         record["step"].is_number_integer();
}

// The line's phase and step, or an empty phase if it is not a whole record.
std::pair<std::string, std::int64_t> position_of(const std::string& line) {
  const Json record = Json::parse(line, nullptr, /*allow_exceptions=*/false);
  if (!is_whole_record(record)) return {};
  return {record["phase"], record["step"]};
}

}  // namespace

std::vector<MetricsLine> read_metrics(const fs::path& path) {
  std::vector<MetricsLine> all;
  std::ifstream lines(path);
  for (std::string line; std::getline(lines, line);) {
    const auto record = nlohmann::ordered_json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (!is_whole_record(record)) continue;
    Scalars& values = all.emplace_back(MetricsLine{record["phase"], record["step"]}).values;
    for (const auto& [name, value] : record.items()) {
      if (name != "step" && name != "epoch" && value.is_number()) values[name] = value;
    }
  }
  return all;
}

bool MetricsFile::has_training_lines() const {
  std::ifstream lines(path_);
  for (std::string line; std::getline(lines, line);) {
    if (position_of(line).first == "train") return true;
  }
  return false;
}

void MetricsFile::append(std::string_view phase, std::int64_t step, std::int64_t epoch,
                         const Scalars& values) {
  if (path_.empty()) return;
  for (const Listener& listener : listeners_) listener(phase, step, values);
  const bool was_failing = !unwritten_.empty();
  unwritten_ += fmt::format(R"({{"phase": "{}", "step": {}, "epoch": {})", phase, step, epoch);
  for (const auto& [name, value] : values) {
    unwritten_ += fmt::format(", {}: {}", json_text(name), json_text(value));
  }
  unwritten_ += "}\n";

  std::error_code no_file;
  const std::uintmax_t size = fs::file_size(path_, no_file);
  try {
    OutputFile(path_, OutputFile::Mode::append).write(unwritten_);
    unwritten_.clear();
  } catch (const ResourceError& error) {
    fs::resize_file(path_, no_file ? 0 : size, no_file);  // Takes back a partial write.
    if (!was_failing) {
      log_.warn("{}\nIts lines are held back until it can be written.", error.what());
    }
  }
}

void MetricsFile::rewind_to(std::int64_t step, bool validation_due) {
  unwritten_.clear();
  std::ifstream lines(path_);
  std::string kept;
  bool changed = false;
  for (std::string line; std::getline(lines, line);) {
    const auto [phase, at] = position_of(line);
    // A kill leaves a line without its end, and a power cut may leave zeros.
    const bool is_torn =
        phase.empty() && (line.find('\0') != std::string::npos ||
                          kLineStart.starts_with(line.substr(0, kLineStart.size())));
    const bool stays = !is_torn && (phase != "train" || at <= step) &&
                       (phase != "val" || at <= step - validation_due);
    if (stays) kept.append(line).push_back('\n');
    changed = changed || !stays || lines.eof();
  }
  if (changed) write_file_atomically(path_, kept);
}

}  // namespace keel
