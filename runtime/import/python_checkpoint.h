// The checkpoints of MMEngine, MMCV 1.x and SLRT, as far as a run can go on from them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/core/files.h"
#include "runtime/weights/pth.h"

namespace keel {

enum class Framework : std::uint8_t { mmengine, mmcv, slrt };

/// Where the run stood, in the numbers that its framework wrote.
struct PythonProgress {
  Framework framework = Framework::mmengine;
  /// SLRT writes only one of these two.
  std::optional<std::int64_t> epoch{};
  std::optional<std::int64_t> iteration{};
  /// Only MMEngine records these: the iterations of an epoch, and whether one was under way.
  std::optional<std::int64_t> epoch_length{};
  bool is_within_epoch = false;
  /// The N of a file named iter_N.pth.
  std::optional<std::int64_t> named_iteration{};
};

/// What a torch.optim optimizer keeps for one parameter.
struct OptimizedParameter {
  /// Empty unless its group names its parameters, as those of layer decay do.
  std::string name{};
  /// By torch.optim's names, such as `exp_avg`. Empty if the parameter never had a gradient.
  TensorMap slots{};
  /// The count of its updates, which SGD does not keep.
  std::optional<std::int64_t> updates{};
  std::optional<double> lr{};
};

struct PythonOptimizer {
  std::vector<OptimizedParameter> parameters{};
  /// False if its groups may have sorted the parameters in a way of their own.
  bool follows_model = true;
};

struct PythonLossScale {
  double scale;
  std::int64_t sound_steps;
};

struct PythonCheckpoint {
  fs::path path{};
  /// Of the whole file. By it, a run knows the file that it started from.
  std::string checksum{};
  std::optional<std::int64_t> seed{};
  PythonProgress progress{};

  /// Under the file's own names.
  Weights weights{};
  /// The distinct tensors of `weights` in the model's order, each by all the names that it has.
  std::vector<std::vector<std::string>> order{};
  /// What an EMAHook held, under the names of `weights`. That is either the average or the trained
  /// weights, and `weights` has the other.
  TensorMap ema_tensors{};
  /// The iterations that MMEngine's EMAHook has averaged.
  std::int64_t ema_iterations = 0;

  std::optional<PythonOptimizer> optimizer{};
  std::optional<PythonLossScale> loss_scale{};
  bool has_best_score = false;
};

/// Nothing in the file is run. Throws InputError, naming `path`, if the file is damaged or does not
/// say where its run stood.
PythonCheckpoint parse_python_checkpoint(std::string_view bytes, const fs::path& path);

}  // namespace keel
