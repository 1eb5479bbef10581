#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <map>
#include <mutex>
#include <thread>

#include "runtime/core/json.h"
#include "runtime/dist/job.h"

namespace keel {

/// Serves a job's store of keys and values while it lives, to those who have its credentials.
/// c10d's TCPStore would serve anyone.
class StoreServer {
 public:
  /// The key under which the server counts the clients that it refused for their credentials.
  static constexpr const char* kRefusals = "refusals";

  StoreServer(const Endpoint& endpoint, Credentials credentials);
  ~StoreServer();

  /// The server's endpoint, with the port that it took.
  const Endpoint& endpoint() const { return endpoint_; }

 private:
  struct Visitor {
    explicit Visitor(Descriptor own) : socket(std::move(own)) {}

    Descriptor socket;
    std::atomic<bool> is_member = false;
    std::atomic<bool> has_left = false;
    std::jthread thread;
  };

  void accept_visitors(const std::stop_token& stop);
  void serve(Visitor& visitor, const std::stop_token& stop);
  Json answer(const Json& request, const std::stop_token& stop);

  Credentials credentials_;
  Descriptor listener_;
  Endpoint endpoint_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::map<std::string, Json> values_;
  std::jthread accepting_;
};

}  // namespace keel
