#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "runtime/core/log.h"
#include "runtime/core/stopwatch.h"
#include "runtime/session/metrics_file.h"
#include "runtime/tracking/mlflow_client.h"

namespace keel {

/// Sends a run's metrics from a thread of its own, and keeps them while the server is away.
class MlflowSender {
 public:
  /// `record` is the file that names the server's run, and says how far it has been sent. If it
  /// names one, that run goes on. Of the `earlier` lines, it sends those that the server lacks.
  MlflowSender(MlflowSettings settings, fs::path record, std::string config_yaml,
               const std::vector<MetricsLine>& earlier, Log& log);

  void add(const MetricsLine& line);
  /// Waits for what is left to be sent, but only as long as the server answers promptly.
  void finish(const std::string& status);

 private:
  void work(const std::stop_token& stop);
  void open_run(const MlflowClient& client);
  /// Returns false once the run's status has gone too.
  bool send_next(const MlflowClient& client, const std::stop_token& stop);
  void save_record() const;

  MlflowSettings settings_;
  fs::path record_;
  std::string config_yaml_;
  Log& log_;
  /// The last step that the server had, and its values: a resumed run may validate there again.
  std::pair<std::int64_t, Json> resumed_with_;
  /// These four are the thread's alone.
  std::string run_id_;
  bool is_described_ = false;
  std::int64_t sent_step_ = 0;
  Json sent_values_ = Json::object();

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<MlflowMetric> waiting_;
  std::string last_status_;
  bool is_failing_ = false;
  bool is_done_ = false;
  Stopwatch since_answer_;
  std::jthread thread_;
};

}  // namespace keel
