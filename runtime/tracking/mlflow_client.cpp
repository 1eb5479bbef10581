#include "runtime/tracking/mlflow_client.h"

#include <chrono>
#include <cstdlib>

#include <unicode/uchar.h>

#include "runtime/config/writer.h"
#include "runtime/core/secrets.h"
#include "runtime/core/text.h"
#include "runtime/core/unicode.h"

namespace keel {
namespace {

// What every release of MLflow takes.
constexpr std::size_t kLongestKey = 250;
constexpr std::size_t kLongestValue = 500;
constexpr std::size_t kMostParameters = 100;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

std::string without_last_slash(std::string uri) {
  if (uri.ends_with('/')) uri.pop_back();
  return uri;
}

// Mappings are opened, and so are lists of them.
void add_flat(const std::string& path, const Node& node, Named<std::string>& flat) {
  const auto* list = node.get_if<Node::List>();
  if (const auto* map = node.get_if<Node::Map>()) {
    for (const auto& [key, value] : *map)
      add_flat(path.empty() ? key : fmt::format("{}.{}", path, key), value, flat);
  } else if (list && !list->empty() && list->front().get_if<Node::Map>()) {
    for (std::size_t i = 0; i < list->size(); ++i)
      add_flat(fmt::format("{}.{}", path, i), (*list)[i], flat);
  } else {
    const auto* text = node.get_if<std::string>();
    flat[mlflow_key(path)] =
        fmt::format("{:.{}}", text ? hide_secrets(*text) : to_inline_yaml(node), kLongestValue);
  }
}

void add_mapping(const Options& backend, std::string_view key, Named<std::string>& flat) {
  const Node* node = backend.take(key);
  if (node && !node->get_if<Node::Map>()) backend.fail(key, "must be a mapping");
  if (node) add_flat("", *node, flat);
}

Json as_pairs(const Named<std::string>& values) {
  Json pairs = Json::array();
  for (const auto& [key, value] : values) pairs.push_back({{"key", key}, {"value", value}});
  return pairs;
}

std::string in_a_query(std::string_view text) {
  std::string encoded;
  for (const unsigned char byte : text) encoded += fmt::format("%{:02X}", byte);
  return encoded;
}

}  // namespace

MlflowSettings::MlflowSettings(const Options& backend, const Node::Map& config)
    : uri(without_last_slash(backend.get_or("tracking_uri", variable("MLFLOW_TRACKING_URI")))),
      experiment(backend.get_or("exp_name", variable("MLFLOW_EXPERIMENT_NAME"))),
      run_name(backend.get_or<std::string>("run_name", "")),
      artifact_location(backend.get_or<std::string>("artifact_location", "")) {
  if (experiment.empty()) experiment = "Default";
  add_mapping(backend, "tags", tags);
  add_mapping(backend, "params", parameters);
  const Node* tracked = backend.take("tracked_config_keys");
  const auto* map = tracked ? tracked->get_if<Node::Map>() : &config;
  for (const std::string& key :
       map ? map->names() : backend.one_or_many<std::string>("tracked_config_keys")) {
    if (const Node* value = config.find(key); value && key != "visualizer")
      add_flat(key, *value, parameters);
  }
}

MlflowClient::MlflowClient(const MlflowSettings& settings, std::stop_token stop)
    : settings_(settings), stop_(std::move(stop)) {
  // The environment's credentials are for the environment's server, if it names one.
  const std::string own = without_last_slash(variable("MLFLOW_TRACKING_URI"));
  if (!own.empty() && own != settings.uri) return;
  credentials_.token = variable("MLFLOW_TRACKING_TOKEN");
  credentials_.user = variable("MLFLOW_TRACKING_USERNAME");
  credentials_.password = variable("MLFLOW_TRACKING_PASSWORD");
}

// Returns null for something that does not exist.
Json MlflowClient::call(const std::string& method, const std::string& path,
                        std::string body) const {
  HttpRequest request = credentials_;
  request.method = method;
  request.url = fmt::format("{}/api/2.0/{}", settings_.uri, path);
  request.body = std::move(body);
  if (method == "PUT") request.content_type = "text/plain";
  const HttpReply reply = send_request(request, stop_);
  Json answer = reply.body.starts_with('{') ? parse_json(reply.body, "its reply") : Json();
  if (reply.status == 200 && answer.is_object()) return answer;
  const auto said = [&](const char* key) {
    return answer.contains(key) ? json_text(answer[key]) : "";
  };
  if (method == "GET" && said("error_code") == R"("RESOURCE_DOES_NOT_EXIST")") return {};
  const std::string reason = fmt::format("it answers {} {:.300}", reply.status, said("message"));
  if (reply.status == 400) throw Refusal("{}", trim(reason));
  throw InputError("{}", trim(reason));
}

Json MlflowClient::post(const std::string& name, const Json& body) const {
  return call("POST", "mlflow/" + name, json_text(body));
}

Json MlflowClient::get(const std::string& name, const std::string& key,
                       const std::string& value) const {
  return call("GET", fmt::format("mlflow/{}?{}={}", name, key, in_a_query(value)), {});
}

std::string MlflowClient::experiment_id() const {
  const Json found = get("experiments/get-by-name", "experiment_name", settings_.experiment);
  if (!found.is_null()) return found.at("experiment").at("experiment_id");
  Json wanted{{"name", settings_.experiment}};
  if (!settings_.artifact_location.empty())
    wanted["artifact_location"] = settings_.artifact_location;
  return post("experiments/create", wanted).at("experiment_id");
}

bool MlflowClient::has_run(const std::string& id) const {
  const Json found = get("runs/get", "run_id", id);
  return !found.is_null() && found.at("run").at("info").at("lifecycle_stage") == "active";
}

std::string MlflowClient::create_run() const {
  const Json made = post("runs/create", {{"experiment_id", experiment_id()},
                                         {"run_name", settings_.run_name},
                                         {"start_time", milliseconds_now()},
                                         {"tags", as_pairs(settings_.tags)}});
  return made.at("run").at("info").at("run_id");
}

void MlflowClient::describe_run(const std::string& id, const std::string& config_yaml) const {
  const Json all = as_pairs(settings_.parameters);
  for (auto first = all.begin(); first != all.end();) {
    const auto last = first + std::min<std::ptrdiff_t>(kMostParameters, all.end() - first);
    post("runs/log-batch", {{"run_id", id}, {"params", Json(std::exchange(first, last), last)}});
  }
  // A server that keeps artifacts elsewhere has its clients write them there themselves.
  constexpr std::string_view kServed = "mlflow-artifacts:/";
  const std::string place = get("runs/get", "run_id", id).at("run").at("info").at("artifact_uri");
  if (!place.starts_with(kServed) || place.starts_with("mlflow-artifacts://")) return;
  call("PUT",
       fmt::format("mlflow-artifacts/artifacts/{}/config.yaml", place.substr(kServed.size())),
       config_yaml);
}

void MlflowClient::log_metrics(const std::string& id, std::span<const MlflowMetric> metrics) const {
  Json list = Json::array();
  for (const auto& [key, value, step, milliseconds] : metrics) {
    list.push_back({{"key", key}, {"value", value}, {"step", step}, {"timestamp", milliseconds}});
  }
  post("runs/log-batch", {{"run_id", id}, {"metrics", list}});
}

void MlflowClient::set_status(const std::string& id, const std::string& status) const {
  Json update{{"run_id", id}, {"status", status}};
  if (status != "RUNNING") update["end_time"] = milliseconds_now();
  post("runs/update", update);
}

// MLflow also refuses a key that a file system would read as another path.
std::string mlflow_key(std::string_view name) {
  std::u32string key = decode_utf8(name).substr(0, kLongestKey);
  for (std::size_t i = 0; i < key.size(); ++i) {
    const bool is_inner = i > 0 && i + 1 < key.size() && key[i - 1] != '/' && key[i - 1] != '.';
    const bool is_allowed = u_isalnum(static_cast<UChar32>(key[i])) || key[i] == '-' ||
                            key[i] == ' ' || (is_inner && (key[i] == '/' || key[i] == '.'));
    if (!is_allowed) key[i] = '_';
  }
  return encode_utf8(key);
}

std::int64_t milliseconds_now() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(now).count();
}

}  // namespace keel
