#include "runtime/dist/rendezvous.h"

#include <future>
#include <set>
#include <thread>

#include "runtime/core/error.h"
#include "runtime/core/stopwatch.h"
#include "runtime/core/text.h"
#include "runtime/device/cpu.h"
#include "runtime/dist/store_server.h"

namespace keel {
namespace {

using Store = StoreClient::Pointer;
using Seconds = std::chrono::duration<double>;

constexpr const char* kAttempts = "keel/attempts";
constexpr const char* kRoster = "roster";
// If a rank sends this many heartbeats after another process has asked for its place, it is a live
// rival, and not left over from an earlier attempt.
constexpr int kBeatsOfARival = 6;

std::string entry_key(int rank) { return fmt::format("rank/{}", rank); }

Store part_of(const Store& store, std::int64_t attempt) {
  return store->part(fmt::format("keel/{}/", attempt));
}

std::string choose_address(const Route& own, const Json& roster) {
  const auto all_local = [&](const Json& entry) { return entry.at("local") == own.local; };
  if (std::ranges::all_of(roster, all_local)) return kLoopback;
  // A machine often resolves its own name to loopback. The others know its real address.
  for (const Json& entry : roster) {
    if (is_loopback(own.local) && !is_loopback(entry.at("remote"))) return entry.at("remote");
  }
  return own.local;
}

class Arrival {
 public:
  Arrival(Job job, PortFinder find_port) : job_(std::move(job)), find_port_(std::move(find_port)) {}

  Meeting meet() {
    root_ = wait_for_store();
    const Route route = root_->route();
    const Json own{{"host", host_name()},
                   {"size", job_.placement.size},
                   {"local", route.local},
                   {"remote", route.remote},
                   {"cpus", allowed_cpus()}};
    const Json roster = job_.placement.rank == 0 ? open_attempt(own) : enter_attempt(own);

    Meeting meeting{part_of(root_, attempt_),
                    part_of(root_->reconnect(), attempt_),
                    job_.placement,
                    choose_address(route, roster),
                    {}};
    meeting.placement.cpu_sharers = 0;
    for (const Json& entry : roster) {
      if (entry.at("size") != own.at("size")) {
        throw InputError(
            "rank {} is in a job of {} processes, and rank {} in one of {}\n"
            "Start every machine with the same --nnodes and --nproc.",
            job_.placement.rank, job_.placement.size, meeting.hosts.size(),
            json_text(entry.at("size")));
      }
      meeting.hosts.push_back(entry.at("host"));
      const bool overlap =
          std::ranges::find_first_of(entry.at("cpus"), own.at("cpus")) != entry.at("cpus").end();
      meeting.placement.cpu_sharers += overlap && entry.at("host") == own.at("host");
    }
    return meeting;
  }

 private:
  // Pauses between polls. Returns false once the time is up.
  bool has_patience() const {
    std::this_thread::sleep_for(Seconds(std::min(0.005 + clock_.seconds() / 20, 0.5)));
    return clock_.seconds() < job_.timeouts.join;
  }

  Store wait_for_store() {
    std::string failure;
    do {
      if (find_port_) job_.store.port = find_port_();
      if (Store store = StoreClient::connect(job_, failure)) return store;
    } while (has_patience());
    throw PeerError(
        "rank {} could not reach rank 0's machine at {} in {} s: {}\n"
        "Check --master-addr, --master-port and the firewall.",
        job_.placement.rank, job_.store.text(), job_.timeouts.join, failure);
  }

  Json open_attempt(const Json& own) {
    attempt_ = root_->add(kAttempts, 1);
    const Store store = part_of(root_, attempt_);
    Json roster = Json::array({own});
    while (std::ssize(roster) < job_.placement.size && roster.back().at("size") == own.at("size")) {
      const std::string key = entry_key(static_cast<int>(roster.size()));
      if (store->check({key})) {
        roster.push_back(Json::from_cbor(store->get(key)));
      } else if (!has_patience()) {
        fail_for_absence(*store);
      }
    }
    store->set(kRoster, Json::to_cbor(roster));
    return roster;
  }

  Json enter_attempt(const Json& own) {
    const std::string key = entry_key(job_.placement.rank);
    Store entered;
    do {
      if (const std::int64_t latest = root_->add(kAttempts, 0); latest != attempt_) {
        attempt_ = latest;
        const Store store = part_of(root_, attempt_);
        entered = store->add(key + "/claims", 1) == 1 ? store : Store();
        if (entered) entered->set(key, Json::to_cbor(own));
      }
      if (entered && entered->check({kRoster})) return Json::from_cbor(entered->get(kRoster));
      if (!entered) refuse_rival(*part_of(root_, attempt_));
    } while (has_patience());
    if (entered) fail_for_absence(*entered);
    throw PeerError(
        "rank {} waited {} s for rank 0 to start a job with a free place for it\n"
        "Give each machine a --node-rank of its own.",
        job_.placement.rank, job_.timeouts.join);
  }

  void refuse_rival(StoreClient& store) {
    const std::string key = beat_key(job_.placement.rank);
    if (!store.check({key})) return;
    rival_beats_.insert(store.get(key));
    if (rival_beats_.size() <= kBeatsOfARival) return;
    throw InputError(
        "a job that has its rank {} is already running at {}\nIf that is another job, choose "
        "another "
        "--master-port. If not, give each machine a --node-rank of its own.",
        job_.placement.rank, job_.store.text());
  }

  [[noreturn]] void fail_for_absence(c10d::Store& store) const {
    std::vector<std::string> absent;
    for (int rank = 1; rank < job_.placement.size; ++rank) {
      if (!store.check({entry_key(rank)})) absent.push_back(std::to_string(rank));
    }
    const bool has_refused = root_->add(StoreServer::kRefusals, 0) > 0;
    throw PeerError(
        "these ranks did not join at {} within {} s: {}\n{}", job_.store.text(), job_.timeouts.join,
        absent.empty() ? "0" : abridged(absent),
        has_refused
            ? "A process was turned away, for it had another secret or was of another job. Give "
              "every machine the same KEEL_JOB_SECRET."
            : "Start every machine with the same --nnodes and --nproc, or raise --join-timeout.");
  }

  Job job_;
  PortFinder find_port_;
  std::set<StoreClient::Bytes> rival_beats_;
  Stopwatch clock_;
  Store root_;
  std::int64_t attempt_ = 0;
};

}  // namespace

std::string beat_key(int rank) { return fmt::format("beat/{}", rank); }

// A call to the store never returns if the link fails under it, so a thread makes the calls.
Meeting meet(const Job& job, const PortFinder& find_port) {
  std::packaged_task<Meeting()> task([=] { return Arrival(job, find_port).meet(); });
  std::future<Meeting> meeting = task.get_future();
  std::thread(std::move(task)).detach();
  try {
    if (meeting.wait_for(Seconds(job.timeouts.join + 5)) == std::future_status::ready) {
      return meeting.get();
    }
  } catch (const c10::DistError&) {  // NOLINT(bugprone-empty-catch): it ends like a timeout.
  }
  throw PeerError("rank {} lost contact with rank 0's machine at {} while joining the job",
                  job.placement.rank, job.store.text());
}

}  // namespace keel
