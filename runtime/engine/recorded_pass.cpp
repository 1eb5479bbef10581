#include "runtime/engine/recorded_pass.h"

#include <ranges>

#include <ATen/ATen.h>

#include "runtime/core/error.h"
#include "runtime/device/transfer.h"
#include "runtime/device/trials.h"

namespace keel {
namespace {

// Plain passes before recording. In them cuDNN and cuBLAS choose algorithms and set up workspaces,
// which a graph cannot hold.
constexpr int kRehearsals = 2;
constexpr int kMostGraphs = 64;
constexpr std::size_t kMostShapes = 4096;
// The kernels are the same, but some of them add 16-bit numbers in any order.
constexpr double kReplayTolerance = 0.02;

std::string shapes_of(const Fields& batch) {
  std::string text;
  for (const auto& [name, field] : batch) {
    text += fmt::format("{} {} {}\n", name, field.sizes(), c10::toString(field.scalar_type()));
  }
  return text;
}

Fields cloned(Fields fields) {
  for (auto& [name, field] : fields) field = field.clone();
  return fields;
}

RandomKey follow(RandomKey key, const FoldJournal::Path& path) {
  for (const std::int64_t number : path) key = key.fold(number);
  return key;
}

at::Tensor bits_along(RandomKey key, const std::vector<FoldJournal::Path>& paths) {
  std::vector<std::int64_t> bits(paths.size());
  std::ranges::transform(paths, bits.begin(), [&](const auto& path) {
    return GraphSources::bits_of(follow(key, path));
  });
  return at::tensor(bits);
}

}  // namespace

Fields RecordedPass::run(const Fields& batch, RandomKey key, const Pass& pass) {
  const std::string shapes = shapes_of(batch);
  const auto known = recordings_.find(shapes);
  if (known != recordings_.end() && known->second.graph) {
    Recording& recording = known->second;
    return recording.is_proven ? replay(recording, batch, key) : prove(recording, batch, key, pass);
  }
  const bool has_room =
      graphs_ < kMostGraphs && (known != recordings_.end() || recordings_.size() < kMostShapes);
  if (has_given_up_ || !has_room) return pass(batch);

  Recording& recording = recordings_[shapes];
  Fields entries = rehearse(recording, batch, key, pass);
  if (++recording.rehearsals < kRehearsals) return entries;
  // Recording follows straight after a plain pass, so that no cache is filled from the graphs'
  // memory.
  try {
    record(recording, batch, key, pass);
  } catch (const std::exception& exception) {
    give_up(fmt::format("one could not be recorded: {}", headline_of(exception)));
  }
  return entries;
}

Fields RecordedPass::rehearse(Recording& recording, const Fields& batch, RandomKey key,
                              const Pass& pass) const {
  const auto refuse = [&](std::string_view reason) {
    throw InputError("{}: runtime.cuda_graph cannot be used, since {}\nRemove it.", where_, reason);
  };
  for (const auto& [name, field] : batch) {
    if (name.starts_with(kHostField)) refuse("this model's kernels depend on the batch's values");
  }
  const auto sources = std::make_shared<GraphSources>();
  const auto collecting = GraphSources::collect(sources);
  const FoldJournal journal;
  const std::int64_t reads = RandomKey::reads();
  Fields entries = pass(batch);

  recording.key_paths.clear();
  for (const RandomKey drawn : sources->keys | std::views::keys) {
    if (const auto path = journal.path(key, drawn)) recording.key_paths.push_back(*path);
  }
  if (RandomKey::reads() != reads || recording.key_paths.size() < sources->keys.size()) {
    refuse(
        "this model draws random numbers by itself, and a graph would repeat them at every step");
  }
  return entries;
}

void RecordedPass::record(Recording& recording, const Fields& batch, RandomKey key,
                          const Pass& pass) {
  if (graphs_++ == 0) log_.info("Recording a graph of forward and backward (experimental)");
  const c10::Device device = sums_.front().device();
  recording.inputs = cloned(batch);
  recording.keys = upload(bits_along(key, recording.key_paths), device);
  recording.sources = std::make_shared<GraphSources>();
  for (std::int64_t i = 0; const FoldJournal::Path& path : recording.key_paths) {
    recording.sources->keys[follow(key, path)] = recording.keys.narrow(0, i++, 1);
  }
  sums_of([&] {
    const auto collecting = GraphSources::collect(recording.sources);
    recording.graph = graph_recorder(device.type())(
        device, pool_, [&] { recording.outputs = pass(recording.inputs); });
  });
}

Fields RecordedPass::replay(const Recording& recording, const Fields& batch, RandomKey key) {
  for (const auto& [name, field] : batch) recording.inputs.at(name).copy_(field);
  if (!recording.key_paths.empty()) {
    recording.keys.copy_(upload(bits_along(key, recording.key_paths), recording.keys.device()));
  }
  recording.graph();
  return cloned(recording.outputs);
}

// The batch and the key are new to the graph, so this also shows what it has wrongly taken for
// constant.
Fields RecordedPass::prove(Recording& recording, const Fields& batch, RandomKey key,
                           const Pass& pass) {
  Fields entries;
  Fields replayed;
  std::vector<at::Tensor> expected = sums_of([&] { entries = pass(batch); });
  std::vector<at::Tensor> actual = sums_of([&] { replayed = replay(recording, batch, key); });
  for (std::size_t i = 0; i < sums_.size(); ++i) sums_[i].add_(expected[i]);

  for (const auto& [name, entry] : entries) {
    expected.push_back(entry);
    actual.push_back(replayed.at(name));
  }
  // A pass that overflowed proves nothing.
  if (!std::ranges::all_of(expected, [](const at::Tensor& values) {
        return values.isfinite().all().item<bool>();
      })) {
    return entries;
  }
  recording.is_proven =
      std::ranges::equal(actual, expected, [](const auto& own, const auto& right) {
        return results_agree(own, right, kReplayTolerance);
      });
  if (!recording.is_proven)
    give_up("a replay gave other results than the pass that it was recorded from");
  return entries;
}

std::vector<at::Tensor> RecordedPass::sums_of(const std::function<void()>& work) const {
  const auto copies = [this] {
    std::vector<at::Tensor> all = sums_;
    for (at::Tensor& sum : all) sum = sum.clone();
    return all;
  };
  const std::vector<at::Tensor> before = copies();
  at::_foreach_zero_(sums_);
  try {
    work();
  } catch (...) {
    at::_foreach_copy_(sums_, before);
    throw;
  }
  std::vector<at::Tensor> after = copies();
  at::_foreach_copy_(sums_, before);
  return after;
}

void RecordedPass::forget() {
  recordings_.clear();
  pool_ = {};
  graphs_ = 0;
}

void RecordedPass::give_up(std::string_view reason) {
  if (std::exchange(has_given_up_, true)) return;
  log_.warn("graphs are given up, since {}\nThe run goes on with plain passes.", reason);
  recordings_.clear();
}

}  // namespace keel
