#include "launch/commands.h"
#include "runtime/core/text.h"
#include "runtime/data/dataset.h"

namespace keel {
namespace {

void print_row(std::string_view name, const std::string& value) {
  fmt::print("  {:<14}{}\n", name, printable(value));
}

void describe_checkpoint(const fs::path& folder) {
  const Checkpoint checkpoint = read_checkpoint(folder);
  const Json manifest = read_manifest(folder);
  const RunRecord run = RunRecord::read(checkpoint);
  const State& model = checkpoint.part(Checkpoint::kModel);
  const Classes classes = DataInfo::from_json(model.values).classes;
  std::int64_t values = 0;
  for (const auto& [name, tensor] : model.tensors) values += tensor.numel();

  fmt::print("{}: sound\n", printable(folder.string()));
  print_row("format", "version " + json_text(manifest.at("format_version")));
  print_row("step", fmt::format("{}, in epoch {}", checkpoint.step, checkpoint.epoch));
  print_row("saved for", checkpoint.reason);
  print_row("model",
            fmt::format("{} tensors, {} values", model.tensors.size(), fmt::group_digits(values)));
  print_row("classes", fmt::format("{}  {}", classes.count, abridged(classes.names)));
  print_row("global batch",
            fmt::format("{} x {} samples", run.batch.micro_batches, run.batch.micro_batch_size));
  print_row("seed", std::to_string(run.seed));
  print_row("compute", fmt::format("{}; processes x threads: {} x {}", run.compute, run.world_size,
                                   run.threads));
  const auto parts = checkpoint.parts | std::views::keys;
  print_row("state", fmt::to_string(fmt::join(parts, ", ")));
  for (const auto& [name, file] : manifest.at("files").items()) {
    print_row("file", fmt::format("{} ({})", name, format_bytes(file.at("bytes"))));
  }
}

// One line for each of a run's checkpoints. Returns how many are not sound.
int list_checkpoints(const CheckpointStore& store) {
  int unsound = 0;
  for (const std::int64_t step : store.steps()) {
    const fs::path folder = store.path_of(step);
    std::string line;
    try {
      line = fmt::format("{}: sound, epoch {}", folder.string(), read_checkpoint(folder).epoch);
    } catch (const InputError& error) {
      line = error.what();
      ++unsound;
    }
    for (const fs::directory_entry& entry : fs::directory_iterator(folder.parent_path())) {
      if (entry.is_symlink() && fs::read_symlink(entry) == folder.filename()) {
        line += fmt::format(" [{}]", entry.path().filename().string());
      }
    }
    fmt::print("{}\n", printable(line));
  }
  return unsound;
}

}  // namespace

void inspect(const fs::path& path) {
  for (const fs::path& folder : {path / "checkpoints", path}) {
    const CheckpointStore store(folder);
    if (store.steps().empty()) continue;
    if (const int unsound = list_checkpoints(store); unsound > 0) {
      throw InputError("{} of the {} checkpoints cannot be used", unsound, store.steps().size());
    }
    fmt::print("\n");
    break;
  }
  describe_checkpoint(locate_checkpoint(path));
}

}  // namespace keel
