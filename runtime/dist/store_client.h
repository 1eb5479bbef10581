#pragma once

#include <memory>
#include <mutex>

#include <torch/csrc/distributed/c10d/Store.hpp>

#include "runtime/dist/job.h"
#include "runtime/dist/store_messages.h"

namespace keel {

/// A connection to a StoreServer, as c10d's backends want it. A call that waits holds the
/// connection. Calls throw PeerError once it is lost.
class StoreClient final : public c10d::Store {
 public:
  using Pointer = c10::intrusive_ptr<StoreClient>;
  using Bytes = std::vector<std::uint8_t>;
  using Keys = std::vector<std::string>;

  /// Null, with the reason in `failure`, if nothing answers. Throws InputError if what answers is
  /// not this job's store.
  static Pointer connect(const Job& job, std::string& failure);

  /// The keys under `prefix`, on the same connection. c10d looks through a PrefixStore, and would
  /// find there what an earlier attempt at the job has left.
  Pointer part(const std::string& prefix) const;
  /// The same keys, on a connection of its own.
  Pointer reconnect() const;
  const Route& route() const { return line_->route; }

  /// Has the server set `key` when this connection closes, as it does when the process dies.
  void bequeath(const std::string& key, const Bytes& value);

  c10::intrusive_ptr<Store> clone() override { return reconnect(); }
  void set(const std::string& key, const Bytes& value) override;
  Bytes get(const std::string& key) override { return multiGet({key}).front(); }
  std::vector<Bytes> multiGet(const Keys& keys) override;
  std::int64_t add(const std::string& key, std::int64_t value) override;
  bool deleteKey(const std::string& key) override;
  bool check(const Keys& keys) override;
  std::int64_t getNumKeys() override;
  void wait(const Keys& keys) override { wait(keys, timeout_); }
  void wait(const Keys& keys, const std::chrono::milliseconds& timeout) override {
    fetch(keys, timeout);
  }

 private:
  struct Line {
    Job job;
    Descriptor socket;
    Route route;
    std::mutex mutex{};
  };

  Json ask(StoreVerb verb, Keys keys, const Json& argument = {}) const;
  Json fetch(const Keys& keys, std::chrono::milliseconds timeout) const;

  std::shared_ptr<Line> line_;
  std::string prefix_;
};

}  // namespace keel
