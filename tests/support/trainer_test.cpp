#include "tests/support/trainer_test.h"

#include "runtime/checkpoint/store.h"

namespace keel {

namespace {

// The GPU kit runs the tests in other folders than they were built in.
fs::path folder_from(const char* variable, const char* as_built) {
  const char* given = std::getenv(variable);
  return given ? given : as_built;
}

}  // namespace

fs::path source_path(const fs::path& name) {
  return folder_from("KEEL_SOURCE", KEEL_SOURCE_DIR) / name;
}
std::vector<std::string> golden_names() {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(source_path("tests/goldens"))) {
    const fs::path& file = entry.path();
    const std::string name = file.stem();
    if (file.extension() == ".yaml" && !name.starts_with('_')) names.push_back(name);
  }
  std::ranges::sort(names);
  return names;
}

fs::path binary_path(const fs::path& name) {
  return folder_from("KEEL_BUILD", KEEL_BINARY_DIR) / name;
}

Outcome TrainerTest::trainer(const Words& arguments) const {
  return Child(Words{binary_path("trainer")} + arguments, scratch.path()).wait();
}

Words TrainerTest::command(const std::string& run, const Words& options, const Words& flags) const {
  const Words program = Words{"env"} + environment + Words{binary_path("test_trainer")};
  const Words place{"--config", config, "--work-dir", run};
  return program + flags + place + (options.empty() ? options : Words{"--cfg-options"} + options);
}

Child TrainerTest::start(const std::string& run, const Words& options, const Words& flags) const {
  return Child(command(run, options, flags), scratch.path());
}

Outcome TrainerTest::train(const std::string& run, const Words& options, const Words& flags) const {
  return start(run, options, flags).wait();
}

Outcome TrainerTest::resume(const std::string& run, const Words& options,
                            const Words& flags) const {
  return train(run, options, flags + Words{"--resume"});
}

fs::path TrainerTest::checkpoint(const std::string& run, std::optional<std::int64_t> step) const {
  const fs::path folder = scratch / run / "checkpoints";
  return step ? CheckpointStore(folder).path_of(*step) : folder / "last";
}

std::vector<std::int64_t> TrainerTest::saved_steps(const std::string& run) const {
  return CheckpointStore(scratch / run / "checkpoints").steps();
}

std::vector<Json> TrainerTest::metrics(const std::string& run, const std::string& phase) const {
  std::vector<Json> records;
  for (const std::string& line : read_lines(scratch / run / "metrics.jsonl")) {
    Json record = Json::parse(line);
    record.erase("time");
    record.erase("data_time");
    record.erase("memory");
    if (phase.empty() || record.at("phase") == phase) records.push_back(std::move(record));
  }
  return records;
}

std::vector<double> TrainerTest::series(const std::string& run, const std::string& phase,
                                        const std::string& name) const {
  std::vector<double> values;
  for (const Json& record : metrics(run, phase)) values.push_back(record.at(name));
  return values;
}

void TrainerTest::expect_same_state(const fs::path& first, const fs::path& second) {
  ASSERT_TRUE(fs::exists(first / "model.safetensors")) << first;
  for (const fs::path& file : std::vector<fs::path>(fs::directory_iterator(first), {})) {
    if (file.extension() != ".safetensors") continue;
    EXPECT_TRUE(contents_of(file) == contents_of(second / file.filename()))
        << file << " differs in " << second;
  }
}

void TrainerTest::expect_same_run(const std::string& first, const std::string& second) const {
  expect_same_state(checkpoint(first), checkpoint(second));
  EXPECT_THAT(metrics(second), testing::ContainerEq(metrics(first)));
}

void TrainerTest::expect_close_losses(const std::string& first, const std::string& second,
                                      double tolerance) const {
  for (const char* phase : {"train", "val"}) {
    if (phase == std::string("val") && !validates_loss) continue;
    EXPECT_THAT(series(first, phase, "loss"), testing::Not(testing::IsEmpty()))
        << first << ", " << phase;
    EXPECT_THAT(series(second, phase, "loss"),
                testing::Pointwise(testing::DoubleNear(tolerance), series(first, phase, "loss")))
        << second << ", " << phase;
  }
}

std::vector<int> TrainerTest::stalls_by_step(const std::string& run, const std::string& more_hooks,
                                             const Words& options) const {
  const Words steady{
      "train_cfg.max_epochs=2", "train_cfg.val_interval=2", "default_hooks.checkpoint=null",
      fmt::format("custom_hooks=[{{type: EMAHook}}, {{type: ListStalls, file: {}.txt}}{}]", run,
                  more_hooks)};
  EXPECT_THAT(train(run, steady + options, {"--device", "sim"}), exits(0));
  const Words totals = read_lines(scratch / (run + ".txt"));
  std::vector<int> stalls;
  for (std::size_t i = 1; i + 1 < totals.size(); ++i) {
    stalls.push_back(std::stoi(totals[i]) - std::stoi(totals[i - 1]));
  }
  EXPECT_EQ(stalls.size(), 10);
  return stalls;
}

}  // namespace keel
