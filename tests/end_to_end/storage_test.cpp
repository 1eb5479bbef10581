// What a damaged checkpoint or a failing disk costs a run.

#include "runtime/core/text.h"
#include "tests/support/trainer_test.h"

namespace keel {
namespace {

using testing::ElementsAre;
using testing::IsSupersetOf;

void edit(const fs::path& file, const std::function<void(std::string&)>& change) {
  std::string bytes = contents_of(file);
  change(bytes);
  OutputFile(file).write(bytes);
}

class Storage : public TrainerTest {
 protected:
  void SetUp() override { ASSERT_THAT(train("unbroken"), exits(0)); }

  /// Makes "run" a copy of the unbroken run, whose last checkpoints are of steps 16 and 18.
  void copy_run() const {
    fs::remove_all(scratch / "run");
    fs::copy(scratch / "unbroken", scratch / "run",
             fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  }

  void expect_recovery(const std::string& file, const std::string& cause,
                       const std::function<void(const fs::path&)>& damage) {
    copy_run();
    damage(checkpoint("run", 18) / file);
    EXPECT_THAT(trainer({"inspect", "run"}), exits(2, file, cause));
    ASSERT_THAT(resume("run"), exits(0, "steps 17 to 18 are lost", file, cause, "after step 16"));
    expect_same_run("unbroken", "run");
  }

  /// Runs a shell script in which "$@" trains "run", with mounts of its own.
  Outcome with_own_mounts(const std::string& script, const Words& options = {}) const {
    return Child(Words{"unshare", "-Urm", "sh", "-ec", script, "sh"} +
                     command("run", options, {"--resume"}),
                 scratch.path())
        .wait();
  }

  bool can_mount() const { return with_own_mounts("mount -t tmpfs none .").status == 0; }
};

TEST_F(Storage, ATruncatedFileIsPassedOver) {
  const auto truncate = [](const fs::path& file) {
    fs::resize_file(file, fs::file_size(file) / 2);
  };
  expect_recovery("model.safetensors", "bytes, and should have", truncate);
  expect_recovery("manifest.json", "not valid JSON", truncate);
}

TEST_F(Storage, AFlippedBitIsPassedOver) {
  for (const char* name : {"optimizer.safetensors", "config.yaml", "manifest.json"}) {
    expect_recovery(name, "checksum is wrong", [](const fs::path& file) {
      edit(file, [](std::string& bytes) { bytes[bytes.rfind('7')] = '6'; });
    });
  }
}

TEST_F(Storage, AMissingFileIsPassedOver) {
  for (const char* name : {"EMAHook.safetensors", "manifest.json"}) {
    expect_recovery(name, "No such file", [](const fs::path& file) { fs::remove(file); });
  }
}

TEST_F(Storage, ANewerFormatIsRefusedAndLeftAlone) {
  copy_run();
  edit(checkpoint("run", 18) / "manifest.json",
       [](std::string& text) { text.replace(text.find("\"format_version\": 1") + 18, 1, "99"); });
  EXPECT_THAT(resume("run"), exits(2, "format version 99", "Use a newer Keel", "--resume PATH"));
  EXPECT_EQ(saved_steps("run"), saved_steps("unbroken"));
  ASSERT_THAT(train("run", {}, {"--resume", checkpoint("run", 16)}), exits(0));
  expect_same_run("unbroken", "run");
}

TEST_F(Storage, WithNoSoundCheckpointItDoesNotStartOver) {
  copy_run();
  for (const auto step : saved_steps("run")) fs::remove(checkpoint("run", step) / "config.yaml");
  EXPECT_THAT(resume("run"), exits(2, "no checkpoint here is sound"));
  EXPECT_EQ(metrics("run"), metrics("unbroken"));
}

TEST_F(Storage, AFullDiskKeepsTheLastSoundCheckpoint) {
  if (!can_mount()) GTEST_SKIP() << "user namespaces are not allowed here";
  std::uintmax_t size = 0;
  for (const auto& file : fs::directory_iterator(checkpoint("unbroken"))) size += file.file_size();
  const Outcome outcome = with_own_mounts(fmt::format(
      R"(mkdir run; mount -t tmpfs -o size={} none run; "$@" || status=$?; cp -a run kept; exit $status)",
      size * 3));
  EXPECT_THAT(outcome, exits(4, "was not saved", "No space left", "last sound checkpoint is"));
  ASSERT_THAT(saved_steps("kept"), IsSupersetOf({4}));
  EXPECT_THAT(trainer({"inspect", "kept"}), exits(0));
  ASSERT_THAT(resume("kept"), exits(0, "Resuming from"));
  expect_same_run("unbroken", "kept");
}

TEST_F(Storage, ALimitOnFileSizesIsAFullDiskToo) {
  copy_run();
  const Words longer{"train_cfg.max_epochs=6"};
  EXPECT_THAT(Child(Words{"prlimit", "--fsize=12000"} + command("run", longer, {"--resume"}),
                    scratch.path())
                  .wait(),
              exits(4, "was not saved", "File too large", "step_00000018"));
  EXPECT_EQ(saved_steps("run"), saved_steps("unbroken"));
}

TEST_F(Storage, AReadOnlyFolderIsRefusedBeforeAnyStep) {
  if (!can_mount()) GTEST_SKIP() << "user namespaces are not allowed here";
  copy_run();
  EXPECT_THAT(
      with_own_mounts(R"(mount --bind -o ro run run; exec "$@")", {"train_cfg.max_epochs=4"}),
      exits(4, "Read-only file system", "--work-dir"));
  EXPECT_EQ(metrics("run"), metrics("unbroken"));
}

TEST_F(Storage, AFolderThatTurnsReadOnlySaysWhatWasNotSaved) {
  if (!can_mount()) GTEST_SKIP() << "user namespaces are not allowed here";
  const Outcome outcome = with_own_mounts(
      R"("$@" & until [ -e run/checkpoints/last ]; do sleep 0.01; done
         mount --bind -o ro run/checkpoints run/checkpoints; wait $!)",
      {"fault={kind: sleep, steps: 5, seconds: 1}"});
  EXPECT_THAT(outcome, exits(4, "was not saved", "Read-only file system", "step_00000004"));
  EXPECT_THAT(saved_steps("run"), ElementsAre(4));
}

}  // namespace
}  // namespace keel
