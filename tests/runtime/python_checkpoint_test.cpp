#include <ATen/ATen.h>

#include "runtime/import/parameter_order.h"
#include "runtime/import/position.h"
#include "runtime/import/python_folder.h"
#include "tests/support/trainer_test.h"

namespace keel {
namespace {

constexpr Timeline kEpochsOfTen{.max_steps = 100, .steps_per_epoch = 10};

std::int64_t step_of(const PythonProgress& progress, const Timeline& timeline = kEpochsOfTen,
                     std::optional<std::int64_t> save_interval = {}) {
  return position_in_run(progress, timeline, save_interval).step;
}

TEST(PythonPosition, AnEpochOfAnotherLengthKeepsItsShare) {
  EXPECT_EQ(step_of({Framework::mmengine, 3, 120, 40}), 30);
  EXPECT_EQ(step_of({Framework::mmengine, 3, 140, 40, true}), 35);
  EXPECT_EQ(step_of({Framework::mmengine, 3, 160, 40, true}), 40);
  EXPECT_EQ(step_of({Framework::mmengine, 3, 37, 10, true}), 37);
  EXPECT_THAT(position_in_run({Framework::mmengine, 3, 7, 40, true}, kEpochsOfTen, {}).losses,
              testing::Contains(mentions("epoch 4, which starts over")));
  EXPECT_EQ(step_of({Framework::mmcv, 1, 4}), 10);
}

TEST(PythonPosition, MMCVHasNotYetCountedTheIterationThatItSavesAfter) {
  constexpr Timeline kIterations{.by_epoch = false, .max_steps = 100};
  EXPECT_EQ(step_of({Framework::mmcv, 1, 15}, kIterations), 16);
  EXPECT_EQ(
      step_of({.framework = Framework::mmcv, .epoch = 1, .iteration = 16, .named_iteration = 16},
              kIterations),
      16);
  EXPECT_EQ(step_of({Framework::mmcv, 2, 15}, kEpochsOfTen, 4), 16);
  EXPECT_EQ(step_of({Framework::mmcv, 2, 19}, kEpochsOfTen, 4), 20);
  EXPECT_EQ(step_of({Framework::mmcv, 2, 20}, kEpochsOfTen, 1), 20);
}

TEST(PythonPosition, IterationsThatMadeNoStepAreNamed) {
  const auto position = position_in_run({Framework::mmengine, 0, 14}, {false, 100, 10, 4}, {});
  EXPECT_EQ(position.step, 3);
  EXPECT_THAT(position.losses, testing::ElementsAre(mentions("the last 2")));
  EXPECT_EQ(step_of({Framework::mmengine, 1, 48, 40, true}, {true, 100, 10, 4}), 12);
}

// The weights a, b and c, and an optimizer whose states have these sizes.
PythonCheckpoint file_with_states(const std::vector<std::int64_t>& sizes) {
  PythonCheckpoint file{.weights = {{{"a", at::ones(2)}, {"b", at::ones(2)}, {"c", at::ones(3)}}},
                        .order = {{"a"}, {"b"}, {"c"}},
                        .optimizer = PythonOptimizer{}};
  for (const std::int64_t size : sizes) {
    file.optimizer->parameters.push_back({.slots = {{"momentum_buffer", at::ones(size)}}});
  }
  return file;
}

TEST(PythonParameters, AreMatchedOnlyWhereThatIsCertain) {
  using enum TensorRole;
  const auto places = [](const PythonCheckpoint& file, const std::vector<TensorRole>& roles) {
    return place_optimized_parameters(file, roles);
  };
  using testing::ElementsAre;
  EXPECT_THAT(places(file_with_states({2, 2, 3}), {frozen, unused, trained}), ElementsAre(0, 1, 2));
  EXPECT_THAT(places(file_with_states({2, 3}), {frozen, trained, trained}), ElementsAre(1, 2));
  EXPECT_THAT(places(file_with_states({2, 3}), {trained, buffer, trained}), ElementsAre(0, 2));
  EXPECT_THAT(refusal([&] { places(file_with_states({2, 3}), {frozen, unused, trained}); }),
              mentions("more than one way"));
  PythonCheckpoint sorted = file_with_states({3, 2, 2});
  const auto match = [&] { return places(sorted, {trained, trained, trained}); };
  EXPECT_THAT(refusal(match), mentions("'a' has the shape [3], and not [2]"));
  sorted.optimizer->follows_model = false;
  EXPECT_THAT(refusal(match), mentions("do not say which parameters"));
  for (int i = 0; const char* name : {"c", "b", "a"}) sorted.optimizer->parameters[i++].name = name;
  EXPECT_THAT(match(), ElementsAre(2, 1, 0));
}

TEST(PythonFolder, StandsForTheCheckpointThatItsFrameworkWouldTake) {
  const Scratch folder;
  const auto newest = [&] { return newest_python_checkpoint(folder.path()); };
  folder.write("best_epoch_12.pth", "");
  EXPECT_FALSE(newest());
  folder.write("last_checkpoint", "/gone/epoch_9.pth\n");
  EXPECT_THAT(refusal(newest), mentions("/gone/epoch_9.pth, which does not exist"));
  folder.write("epoch_9.pth", "");
  folder.write("epoch_10.pth", "");
  EXPECT_EQ(newest(), folder / "epoch_9.pth");
  fs::remove(folder / "last_checkpoint");
  fs::create_symlink("epoch_11.pth", folder / "latest.pth");
  EXPECT_EQ(newest(), folder / "epoch_10.pth");
  folder.write("epoch_11.pth", "");
  EXPECT_EQ(newest(), folder / "latest.pth");
}

TEST(PythonCheckpointFile, IsReadOrRefusedWhicheverByteIsDamaged) {
  const std::string sound = contents_of(source_path("tests/fixtures/pth/run_mmengine.pth"));
  EXPECT_EQ(parse_python_checkpoint(sound, "a.pth").optimizer->parameters.size(), 14);
  int refused = 0;
  for (std::size_t place = 0; place < sound.size(); place += 97) {
    std::string damaged = sound;
    damaged[place] = static_cast<char>(damaged[place] + 1);
    try {
      parse_python_checkpoint(damaged, "a.pth");
    } catch (const InputError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace keel
