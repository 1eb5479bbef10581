#include "runtime/dist/store_server.h"

#include <algorithm>
#include <ranges>

#include <sys/socket.h>

#include "runtime/dist/handshake.h"
#include "runtime/dist/store_messages.h"

namespace keel {
namespace {

// Each connection in its handshake has a thread. Past this many, the server hangs up on new ones,
// and a rank tries again.
constexpr std::ptrdiff_t kMostUnproven = 256;

}  // namespace

StoreServer::StoreServer(const Endpoint& endpoint, Credentials credentials)
    : credentials_(std::move(credentials)),
      listener_(bind_socket(endpoint)),
      endpoint_{endpoint.host, port_of(listener_)} {
  listen(listener_.number(), SOMAXCONN);
  accepting_ = std::jthread([this](const std::stop_token& stop) { accept_visitors(stop); });
}

StoreServer::~StoreServer() {
  accepting_.request_stop();
  shutdown(listener_.number(), SHUT_RDWR);
}

void StoreServer::accept_visitors(const std::stop_token& stop) {
  std::list<Visitor> visitors;
  while (!stop.stop_requested()) {
    Descriptor socket = accept_connection(listener_);
    visitors.remove_if([](const Visitor& visitor) { return visitor.has_left.load(); });
    const auto unproven =
        std::ranges::count_if(visitors, [](const Visitor& visitor) { return !visitor.is_member; });
    if (!socket.is_open() || unproven >= kMostUnproven) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      continue;
    }
    Visitor& visitor = visitors.emplace_back(std::move(socket));
    visitor.thread = std::jthread([this, &visitor, stop] {
      serve(visitor, stop);
      shutdown(visitor.socket.number(), SHUT_RDWR);
      visitor.has_left = true;
    });
  }
  for (const Visitor& visitor : visitors) shutdown(visitor.socket.number(), SHUT_RDWR);
}

void StoreServer::serve(Visitor& visitor, const std::stop_token& stop) {
  const Admission admission = admit(visitor.socket, credentials_);
  if (admission == Admission::other_secret || admission == Admission::other_job) {
    answer({StoreVerb::add, Json::array({kRefusals}), 1}, stop);
  }
  if (admission != Admission::admitted) return;
  visitor.is_member = true;

  Json will;
  while (const auto request = receive_message(visitor.socket)) {
    if (request->at(0) == Json(StoreVerb::bequeath))
      will = {StoreVerb::set, request->at(1), request->at(2)};
    if (!send_message(visitor.socket, answer(*request, stop))) break;
  }
  if (!will.is_null()) answer(will, stop);
}

Json StoreServer::answer(const Json& request, const std::stop_token& stop) {
  const auto keys = request.at(1).get<std::vector<std::string>>();
  const Json& argument = request.at(2);
  const auto has_all = [&] {
    return std::ranges::all_of(keys, [&](const std::string& key) { return values_.contains(key); });
  };
  std::unique_lock lock(mutex_);
  switch (request.at(0).get<StoreVerb>()) {
    case StoreVerb::set:
      values_[keys.at(0)] = argument;
      changed_.notify_all();
      return {};
    case StoreVerb::get: {
      if (!changed_.wait_for(lock, stop, std::chrono::milliseconds(argument.get<std::int64_t>()),
                             has_all))
        return {};
      Json found = Json::array();
      for (const std::string& key : keys) found.push_back(values_.at(key));
      return found;
    }
    case StoreVerb::add: {
      Json& value = values_[keys.at(0)];
      changed_.notify_all();
      return value =
                 (value.is_number() ? value.get<std::int64_t>() : 0) + argument.get<std::int64_t>();
    }
    case StoreVerb::check:
      return has_all();
    case StoreVerb::erase:
      return values_.erase(keys.at(0)) > 0;
    case StoreVerb::count:
      return std::ranges::count_if(
          values_, [&](const auto& entry) { return entry.first.starts_with(keys.at(0)); });
    default:
      return {};
  }
}

}  // namespace keel
