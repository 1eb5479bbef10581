#include "runtime/dist/store_client.h"

#include <thread>

#include "runtime/core/error.h"
#include "runtime/core/text.h"
#include "runtime/dist/handshake.h"
#include "runtime/dist/job_secret.h"

namespace keel {
namespace {

void refuse_other_store(Admission admission, const Job& job) {
  if (admission == Admission::other_secret) {
    throw InputError(
        "the job at {} has another secret than rank {} on {}\nIf it is this job, give every "
        "machine "
        "the same {}. If it is another, choose another --master-port.",
        job.store.text(), job.placement.rank, host_name(), kJobSecretVariable);
  }
  if (admission == Admission::other_job || admission == Admission::stranger) {
    throw InputError("another {} is using {}\nChoose another --master-port.",
                     admission == Admission::other_job ? "job" : "program", job.store.text());
  }
}

}  // namespace

StoreClient::Pointer StoreClient::connect(const Job& job, std::string& failure) {
  Descriptor socket = connect_socket(job.store, failure);
  if (!socket.is_open()) return {};
  if (const Admission admission = greet(socket, job.credentials);
      admission != Admission::admitted) {
    refuse_other_store(admission, job);
    failure = "what listens there does not answer as a job of this release of Keel";
    return {};
  }
  auto client = c10::make_intrusive<StoreClient>();
  client->line_ = std::make_shared<Line>();
  client->line_->job = job;
  client->line_->route = route_of(socket);
  client->line_->socket = std::move(socket);
  client->timeout_ = std::chrono::ceil<std::chrono::milliseconds>(
      std::chrono::duration<double>(job.timeouts.join));
  return client;
}

StoreClient::Pointer StoreClient::part(const std::string& prefix) const {
  auto client = c10::make_intrusive<StoreClient>();
  client->line_ = line_;
  client->prefix_ = prefix_ + prefix;
  client->timeout_ = timeout_;
  return client;
}

StoreClient::Pointer StoreClient::reconnect() const {
  std::string failure;
  // The server hangs up on new connections while too many are in their handshake.
  for (int tries = 0; tries < 20; ++tries) {
    if (const Pointer client = connect(line_->job, failure)) return client->part(prefix_);
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  throw PeerError("cannot reach rank 0's machine at {} again: {}", line_->job.store.text(),
                  failure);
}

Json StoreClient::ask(StoreVerb verb, Keys keys, const Json& argument) const {
  for (std::string& key : keys) key.insert(0, prefix_);
  const std::scoped_lock lock(line_->mutex);
  if (send_message(line_->socket, Json::array({verb, keys, argument}))) {
    if (auto answer = receive_message(line_->socket)) return *std::move(answer);
  }
  throw PeerError("rank 0 or its launcher, at {}, is gone", line_->job.store.text());
}

Json StoreClient::fetch(const Keys& keys, std::chrono::milliseconds timeout) const {
  if (timeout == kNoTimeout) timeout = std::chrono::years(1);
  Json values = ask(StoreVerb::get, keys, timeout.count());
  if (values.is_null()) {
    throw PeerError("rank {} waited in vain for the others to say {}", line_->job.placement.rank,
                    abridged(keys, 4));
  }
  return values;
}

std::vector<StoreClient::Bytes> StoreClient::multiGet(const Keys& keys) {
  std::vector<Bytes> values;
  for (const Json& value : fetch(keys, timeout_)) {
    // c10d reads a counter as its digits.
    const std::string digits = value.is_binary() ? "" : value.dump();
    values.push_back(value.is_binary() ? Bytes(value.get_binary())
                                       : Bytes(digits.begin(), digits.end()));
  }
  return values;
}

void StoreClient::bequeath(const std::string& key, const Bytes& value) {
  ask(StoreVerb::bequeath, {key}, Json::binary(value));
}

void StoreClient::set(const std::string& key, const Bytes& value) {
  ask(StoreVerb::set, {key}, Json::binary(value));
}

std::int64_t StoreClient::add(const std::string& key, std::int64_t value) {
  return ask(StoreVerb::add, {key}, value);
}

bool StoreClient::deleteKey(const std::string& key) { return ask(StoreVerb::erase, {key}); }

bool StoreClient::check(const Keys& keys) { return ask(StoreVerb::check, keys); }

std::int64_t StoreClient::getNumKeys() { return ask(StoreVerb::count, {""}); }

}  // namespace keel
