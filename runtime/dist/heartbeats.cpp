#include "runtime/dist/heartbeats.h"

#include <algorithm>

#include "runtime/core/text.h"

namespace keel {

Json Beat::to_json() const {
  Json json = Json::array({number, activity, changes, collectives, waiting, ended});
  if (fault) json.push_back(Json::array({fault->fault(), fault->what()}));
  return json;
}

Beat Beat::from_json(const Json& json) {
  Beat beat{json.at(0), json.at(1), json.at(2), json.at(3), json.at(4), json.at(5)};
  if (json.size() > 6) beat.fault = Error(json[6].at(0), json[6].at(1));
  return beat;
}

Heartbeats::Heartbeats(const std::vector<std::string>& hosts) {
  for (const std::string& host : hosts) {
    ranks_.push_back({fmt::format("rank {} on {}", ranks_.size(), host)});
  }
}

void Heartbeats::observe(const std::vector<Beat>& beats, double seconds) {
  idle_seconds_ += seconds;
  for (std::size_t i = 0; i < ranks_.size(); ++i) {
    Rank& rank = ranks_[i];
    const Beat& beat = beats[i];
    rank.silent_seconds = beat.number == rank.beat.number ? rank.silent_seconds + seconds : 0;
    if (beat.changes != rank.beat.changes || beat.collectives != rank.beat.collectives) {
      idle_seconds_ = 0;
    }
    rank.beat = beat;
  }
}

std::optional<Error> Heartbeats::fault(double patience) const {
  std::optional<Error> reported;
  std::vector<std::string> silent;
  for (const auto& [name, beat, seconds] : ranks_) {
    // A rank that only lost a peer is not the cause, if another failed by itself.
    if (beat.fault && beat.fault->fault() != Fault::peer) return beat.fault;
    if (!reported) reported = beat.fault;
    if (!beat.ended && seconds >= patience) {
      silent.push_back(fmt::format("{} stopped answering while {}", name, beat.activity));
    }
  }
  if (reported || silent.empty()) return reported;
  return PeerError("{}\nThe process was killed or is frozen, or its link is cut.",
                   abridged(silent, 4));
}

// The straggler is the rank that has not reached the collective in which the others wait.
std::string Heartbeats::straggler() const {
  const auto position = [](const Rank& rank) {
    return std::tuple(rank.beat.ended, rank.beat.collectives, rank.beat.waiting);
  };
  const Rank& last = *std::ranges::min_element(ranks_, {}, position);
  if (last.beat.waiting) {
    return fmt::format("every rank has waited {:.0f} s for data from the others while {}",
                       idle_seconds_, last.beat.activity);
  }
  return fmt::format("{} has been {} for {:.0f} s", last.name, last.beat.activity, idle_seconds_);
}

bool Heartbeats::all_gone(double patience) const {
  return std::ranges::all_of(
      ranks_, [&](const Rank& rank) { return rank.beat.ended || rank.silent_seconds >= patience; });
}

}  // namespace keel
