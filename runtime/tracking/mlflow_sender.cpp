#include "runtime/tracking/mlflow_sender.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/secrets.h"

namespace keel {
namespace {

// Past this many, further metrics are left to a later resume.
constexpr std::size_t kMostWaiting = 2'000'000;
// At a run's end, how long the server may take over one answer.
constexpr double kPromptSeconds = 3;
constexpr std::chrono::milliseconds kFirstPause{250};
constexpr std::chrono::milliseconds kLongestPause{30'000};

}  // namespace

MlflowSender::MlflowSender(MlflowSettings settings, fs::path record, std::string config_yaml,
                           const std::vector<MetricsLine>& earlier, Log& log)
    : settings_(std::move(settings)),
      record_(std::move(record)),
      config_yaml_(std::move(config_yaml)),
      log_(log) {
  const Json saved =
      fs::exists(record_) ? Json::parse(read_file(record_, kMebibyte), nullptr, false) : Json();
  if (saved.is_object() && saved.value("server", "") == hide_secrets(settings_.uri)) {
    run_id_ = saved.value("run_id", "");
    is_described_ = saved.value("is_described", false);
    sent_step_ = saved.value("sent_step", 0L);
    sent_values_ = saved.value("sent_values", Json::object());
    resumed_with_ = {sent_step_, sent_values_};
  }
  for (const MetricsLine& line : earlier) {
    if (line.step >= sent_step_) add(line);
  }
  thread_ = std::jthread([this](const std::stop_token& stop) { work(stop); });
}

void MlflowSender::add(const MetricsLine& line) {
  const std::scoped_lock lock(mutex_);
  if (waiting_.empty()) since_answer_.restart();
  for (const auto& [name, value] : line.values) {
    if (!std::isfinite(value) || waiting_.size() >= kMostWaiting) continue;
    std::string key = mlflow_key(fmt::format("{}/{}", line.phase, name));
    const auto& [step, known] = resumed_with_;
    if (line.step == step && known.contains(key) && known.at(key) == value) continue;
    waiting_.push_back({std::move(key), value, line.step, milliseconds_now()});
  }
  changed_.notify_all();
}

void MlflowSender::finish(const std::string& status) {
  std::unique_lock lock(mutex_);
  last_status_ = status;
  if (waiting_.empty()) since_answer_.restart();
  changed_.notify_all();
  while (!is_done_ && !is_failing_ && since_answer_.seconds() < kPromptSeconds) {
    changed_.wait_for(lock, std::chrono::milliseconds(50));
  }
  if (!is_done_) {
    log_.warn(
        "MLflow at {} lacks the last {} values of this run\nThey are in metrics.jsonl, and "
        "--resume sends them.",
        settings_.uri, waiting_.size());
  }
  lock.unlock();
  thread_.request_stop();
  thread_.join();
}

void MlflowSender::save_record() const {
  write_file_atomically(record_, json_text({{"server", hide_secrets(settings_.uri)},
                                            {"run_id", run_id_},
                                            {"is_described", is_described_},
                                            {"sent_step", sent_step_},
                                            {"sent_values", sent_values_}},
                                           1));
}

void MlflowSender::open_run(const MlflowClient& client) {
  if (run_id_.empty() || !client.has_run(run_id_)) {
    run_id_ = client.create_run();
    is_described_ = false;
    save_record();
  } else {
    client.set_status(run_id_, "RUNNING");
  }
  try {
    if (!is_described_) client.describe_run(run_id_, config_yaml_);
  } catch (const MlflowClient::Refusal& refusal) {
    log_.warn("MLflow has not taken the run's settings: {}", refusal.what());
  }
  is_described_ = true;
  save_record();
  log_.info("Logging to the run {} of MLflow at {}", run_id_, settings_.uri);
}

bool MlflowSender::send_next(const MlflowClient& client, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!changed_.wait(lock, stop, [&] { return !waiting_.empty() || !last_status_.empty(); }))
    return false;
  const auto count =
      static_cast<std::ptrdiff_t>(std::min(waiting_.size(), MlflowClient::kMostMetrics));
  const std::vector<MlflowMetric> batch(waiting_.begin(), waiting_.begin() + count);
  const std::string status = last_status_;
  lock.unlock();
  if (batch.empty()) {
    client.set_status(run_id_, status);
  } else {
    client.log_metrics(run_id_, batch);
    for (const MlflowMetric& metric : batch) {
      if (std::exchange(sent_step_, metric.step) != metric.step) sent_values_.clear();
      sent_values_[metric.key] = metric.value;
    }
    save_record();
  }
  lock.lock();
  waiting_.erase(waiting_.begin(), waiting_.begin() + count);
  is_done_ = batch.empty();
  return !is_done_;
}

void MlflowSender::work(const std::stop_token& stop) {
  const MlflowClient client(settings_, stop);
  std::chrono::milliseconds pause = kFirstPause;
  for (bool is_open = false; !stop.stop_requested();) {
    try {
      if (!is_open) open_run(client);
      if (std::exchange(is_open, true) && !send_next(client, stop)) break;
      const std::scoped_lock lock(mutex_);
      since_answer_.restart();
      is_failing_ = false;
      pause = kFirstPause;
    } catch (const std::exception& error) {
      std::unique_lock lock(mutex_);
      if (!std::exchange(is_failing_, true) && !stop.stop_requested()) {
        log_.warn("cannot log to MLflow at {}: {}\nThe run goes on, and Keel keeps trying.",
                  settings_.uri, headline_of(error));
      }
      changed_.wait_for(lock, stop, pause, [] { return false; });
      pause = std::min(2 * pause, kLongestPause);
    }
  }
  changed_.notify_all();
}

}  // namespace keel
