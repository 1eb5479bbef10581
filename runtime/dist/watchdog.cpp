#include "runtime/dist/watchdog.h"

#include "runtime/core/stopwatch.h"

namespace keel {
namespace {

using Seconds = std::chrono::duration<double>;

// Once a connection has broken, a rank that misses this many beats is the one at its other end.
constexpr double kSuspiciousBeats = 4;
// How long a run has after a verdict to notice it. The time that it spends saving is extra.
constexpr double kGraceSeconds = 10;
// The pause between beats once this rank has ended, when all that is left is to be heard.
constexpr double kLastBeatsSeconds = 0.02;

// The store sets this key when any rank's connection closes. NCCL would show nothing but an
// all-reduce that never ends.
constexpr const char* kHungUp = "hung up";

}  // namespace

Watchdog::Watchdog(Job job, const Meeting& meeting, const Progress& progress, Log& log,
                   GiveUp give_up)
    : job_(std::move(job)),
      store_(meeting.heartbeat_store),
      progress_(progress),
      log_(log),
      give_up_(std::move(give_up)),
      heartbeats_(meeting.hosts),
      supervising_([this](const std::stop_token& stop) { supervise(stop); }),
      beating_([this](const std::stop_token& stop) { beat(stop); }) {}

void Watchdog::check() const {
  const std::scoped_lock lock(mutex_);
  if (verdict_) throw Error(*verdict_);
}

void Watchdog::on_verdict(std::function<void()> action) {
  const std::scoped_lock lock(mutex_);
  on_verdict_ = std::move(action);
}

Error Watchdog::explain(const std::string& symptom) {
  std::unique_lock lock(mutex_);
  suspicious_ = true;
  changed_.wait_for(lock, Seconds(2 * kSuspiciousBeats * job_.timeouts.beat_interval()),
                    [&] { return verdict_.has_value(); });
  decide(PeerError("rank {} lost contact with the others\n{}", job_.placement.rank, symptom));
  return *verdict_;
}

void Watchdog::conclude(const std::optional<Error>& fault) {
  std::unique_lock lock(mutex_);
  own_.ended = true;
  own_.fault = verdict_;
  if (fault && !verdict_) {
    own_.fault =
        Error(fault->fault(), fmt::format("rank {}: {}", job_.placement.rank, fault->what()));
  }
  changed_.notify_all();
  changed_.wait_for(lock, Seconds(kSuspiciousBeats * job_.timeouts.beat_interval()),
                    [&] { return all_gone_; });
}

Beat Watchdog::own_beat() {
  return {++own_.number,     progress_.text(), progress_.changes, progress_.collectives,
          progress_.waiting, own_.ended,       own_.fault};
}

void Watchdog::beat(const std::stop_token& stop) {
  const double interval = job_.timeouts.beat_interval();
  std::vector<std::string> keys(job_.placement.size);
  for (int rank = 0; rank < job_.placement.size; ++rank) keys[rank] = beat_key(rank);
  std::unique_lock lock(mutex_);
  for (Stopwatch clock; !stop.stop_requested();) {
    const Beat sent = own_beat();
    std::vector<Beat> beats;
    bool has_hung_up = false;
    lock.unlock();
    try {
      if (sent.number == 1) store_->bequeath(kHungUp, {});
      has_hung_up = store_->check({kHungUp});
      store_->set(keys[job_.placement.rank], Json::to_cbor(sent.to_json()));
      for (const auto& bytes : store_->multiGet(keys)) {
        beats.push_back(Beat::from_json(Json::from_cbor(bytes)));
      }
    } catch (const std::exception&) {
      lock.lock();
      all_gone_ = true;
      decide(PeerError("rank 0 or its launcher, at {}, is gone", job_.store.text()));
      return;
    }
    lock.lock();
    suspicious_ = suspicious_ || has_hung_up;
    unanswered_seconds_ = 0;
    heartbeats_.observe(beats, std::min(clock.seconds(), 2 * interval));
    clock.restart();
    judge();
    changed_.wait_for(lock, stop, Seconds(sent.ended ? kLastBeatsSeconds : interval),
                      [&] { return own_.ended != sent.ended; });
  }
}

void Watchdog::judge() {
  const Timeouts& timeouts = job_.timeouts;
  const double moment = kSuspiciousBeats * timeouts.beat_interval();
  all_gone_ = heartbeats_.all_gone(moment);
  changed_.notify_all();
  if (const auto fault = heartbeats_.fault(suspicious_ ? moment : timeouts.heartbeat)) {
    decide(*fault);
  }
  if (heartbeats_.idle_seconds() >= timeouts.stall) {
    decide(PeerError("the job is stuck: {}\nIf it is only slow, raise --stall-timeout.",
                     heartbeats_.straggler()));
  }
  // By this time a dead rank would have been detected.
  const bool slow = heartbeats_.idle_seconds() > timeouts.heartbeat + moment;
  if (!std::exchange(warned_, slow) && slow && !verdict_) {
    log_.warn("{}\nIt is alive, so the job waits, for up to {} s.", heartbeats_.straggler(),
              timeouts.stall);
  }
}

void Watchdog::decide(const Error& verdict) {
  if (!verdict_) verdict_ = verdict;
  changed_.notify_all();
}

// Counts its own pauses and not clock time, which runs on while the whole job is suspended.
void Watchdog::supervise(const std::stop_token& stop) {
  const double interval = job_.timeouts.beat_interval();
  double grace = kGraceSeconds;
  double time_to_save = job_.timeouts.stall;
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    changed_.wait_for(lock, stop, Seconds(interval), [] { return false; });
    unanswered_seconds_ += interval;
    if (unanswered_seconds_ >= job_.timeouts.heartbeat) {
      decide(
          PeerError("rank 0's machine, at {}, stopped answering rank {}\n"
                    "The process was killed or is frozen, or the link is cut.",
                    job_.store.text(), job_.placement.rank));
    }
    if (!verdict_) continue;
    // The action may block, and must not hold up the countdown.
    if (on_verdict_) std::thread(std::exchange(on_verdict_, {})).detach();
    (progress_.activity == Activity::saving ? time_to_save : grace) -= interval;
    if (grace <= 0 || time_to_save <= 0) give_up_(*verdict_);
  }
}

}  // namespace keel
