// One run on an MLflow server, through its REST API.
#pragma once

#include <cstdint>
#include <span>
#include <stop_token>
#include <string>

#include "runtime/config/options.h"
#include "runtime/core/json.h"
#include "runtime/http/request.h"

namespace keel {

/// The options of an `MLflowVisBackend`.
struct MlflowSettings {
  MlflowSettings(const Options& backend, const Node::Map& config);

  /// Empty if neither the config nor the environment names a server.
  std::string uri;
  std::string experiment;
  std::string run_name;
  std::string artifact_location;
  Named<std::string> tags;
  Named<std::string> parameters;
};

struct MlflowMetric {
  std::string key;
  double value;
  std::int64_t step;
  std::int64_t milliseconds;
};

/// Every call throws InputError if the server does not do it. Such a call may be made again.
class MlflowClient {
 public:
  /// The server has understood a call, and will refuse it however often it comes.
  class Refusal : public InputError {
   public:
    using InputError::InputError;
  };

  static constexpr std::size_t kMostMetrics = 1000;

  MlflowClient(const MlflowSettings& settings, std::stop_token stop);

  /// Whether the server has that run, and has not deleted it.
  bool has_run(const std::string& id) const;
  /// Returns its id.
  std::string create_run() const;
  void describe_run(const std::string& id, const std::string& config_yaml) const;
  void log_metrics(const std::string& id, std::span<const MlflowMetric> metrics) const;
  void set_status(const std::string& id, const std::string& status) const;

 private:
  Json call(const std::string& method, const std::string& path, std::string body) const;
  Json post(const std::string& name, const Json& body) const;
  Json get(const std::string& name, const std::string& key, const std::string& value) const;
  std::string experiment_id() const;

  const MlflowSettings& settings_;
  std::stop_token stop_;
  HttpRequest credentials_{};
};

/// `name` with `_` for each character that MLflow does not allow in a key.
std::string mlflow_key(std::string_view name);
std::int64_t milliseconds_now();

}  // namespace keel
