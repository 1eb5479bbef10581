#include "runtime/session/agreement.h"

#include <ranges>

#include "runtime/config/diff.h"
#include "runtime/config/load.h"
#include "runtime/config/writer.h"
#include "runtime/core/checksum.h"
#include "runtime/core/text.h"

namespace keel {
namespace {

// The paths of the data and the starting weights may differ, since their contents are compared.
bool belongs_to_the_machine(std::string_view path) {
  static constexpr auto kKeys = std::to_array<std::string_view>(
      {"work_dir", "load_from", "checkpoint", "data_root", "data_prefix", "ann_file", "threads",
       "num_workers", "prefetch_factor", "log_level", "resume", "memory_limit"});
  const auto keys = split(path, '.');
  return std::ranges::count(kKeys, keys.back()) > 0;
}

// The first rank whose value is not the most common one, and a rank whose value is.
std::optional<std::pair<int, int>> find_dissent(const std::vector<Json>& values) {
  const auto usual = std::ranges::max_element(
      values, {}, [&](const Json& value) { return std::ranges::count(values, value); });
  const auto odd = std::ranges::find_if(values, [&](const Json& value) { return value != *usual; });
  if (odd == values.end()) return std::nullopt;
  return std::pair{odd - values.begin(), usual - values.begin()};
}

}  // namespace

void require_same_config(const Node& config, ProcessGroup& group) {
  if (group.size() == 1) return;
  std::string leaders = to_yaml(config);
  group.broadcast(leaders, 0);
  std::string own;
  for (const auto& [path, theirs, mine] :
       differences(parse_resolved_config(leaders, "rank 0"), config)) {
    if (!belongs_to_the_machine(path)) {
      own += fmt::format("\n{}: {:.200} -> {:.200}", path, theirs, mine);
    }
  }
  for (int rank = 0; const Json& found : group.gather(own)) {
    if (const auto& lines = found.get_ref<const std::string&>(); !lines.empty()) {
      throw InputError("rank 0's config differs from rank {}'s{}\nGive every machine the same one.",
                       rank, lines);
    }
    ++rank;
  }
}

void require_same_compute(const Compute& compute, ProcessGroup& group) {
  const auto all =
      group.gather(Compute{compute.device.type(), compute.dtype, compute.tuned}.text());
  const auto dissent = find_dissent(all);
  if (!dissent) return;
  const auto [odd, usual] = *dissent;
  throw ResourceError(
      "rank {} would compute on {}, and rank {} on {}\nChoose for all with --device and "
      "runtime.precision.",
      odd, json_text(all[odd]), usual, json_text(all[usual]));
}

void require_same_data(const std::string& name, const Dataset& dataset, ProcessGroup& group) {
  if (group.size() == 1) return;
  // The files' contents are not compared: a file that is damaged on one machine is only a bad
  // sample.
  const DataFingerprint own = DataFingerprint::of(dataset);
  const auto all = group.gather(Json::array({dataset.size(), own.samples, own.annotations}));
  const auto dissent = find_dissent(all);
  if (!dissent) return;
  const auto [odd, usual] = *dissent;
  throw InputError(
      "rank {} has other samples or labels in {} than rank {}: {} samples against {}\n"
      "Give every machine the same copy of the data.",
      odd, name, usual, json_text(all[odd][0]), json_text(all[usual][0]));
}

void require_same_weights(const TensorMap& weights, std::int64_t step, ProcessGroup& group) {
  if (group.size() == 1) return;
  Json own = Json::array();
  for (const at::Tensor& tensor : weights | std::views::values) {
    const at::Tensor host = tensor.detach().cpu().contiguous();
    own.push_back(hash_bytes({static_cast<const char*>(host.const_data_ptr()), host.nbytes()}));
  }
  const auto all = group.gather(own);
  const auto dissent = find_dissent(all);
  if (!dissent) return;
  const auto [odd, usual] = *dissent;
  const auto place = std::ranges::mismatch(all[odd], all[usual]).in1 - all[odd].begin();
  const std::string& name =
      std::next(weights.begin(), std::min(place, std::ssize(weights) - 1))->first;
  if (step == 0) {
    throw InputError(
        "rank {} starts with other weights than rank {}, first in '{}'\n"
        "Give every machine the same weights files and the same build.",
        odd, usual, name);
  }
  throw ResourceError(
      "after step {}, rank {} has other weights than rank {}, first in '{}'\n"
      "Its device or memory may be faulty, or of another kind. --resume goes on from rank 0's last "
      "checkpoint.",
      step, odd, usual, name);
}

}  // namespace keel
