#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "launch/launchers.h"
#include "runtime/commands/prediction_stream.h"
#include "runtime/config/overrides.h"
#include "runtime/session/resume.h"

namespace keel {

struct Arguments {
  enum class Command : std::uint8_t {
    train,
    test,
    check,
    score,
    predict,
    config,
    list,
    inspect,
    replay,
    doctor,
    export_model,
    init,
    report
  };

  Command command = Command::train;
  std::string config;
  /// `--cfg-options`, then the flags that stand for a setting, such as `--seed`.
  std::vector<Override> overrides;
  bool amp = false;
  ResumeRequest resume;
  bool resumes_automatically = false;
  /// `--validate` or `--no-validate`.
  std::optional<bool> validates;
  bool tests_last = false;
  bool tests_best = false;
  /// `trainer test --tta`.
  bool augments_test = false;
  LaunchOptions launch;
  /// What `torch.distributed.launch` passes in place of the variable LOCAL_RANK.
  std::optional<int> local_rank;
  /// The checkpoint, data, predictions, incident or kind of component that the command is about.
  std::string subject;
  /// The file or folder that the command writes, and whether it may replace what is there.
  std::string out;
  bool force = false;
  /// The names that `export` gives the weights' classes.
  std::vector<std::string> classes;
  /// For an ONNX file: whether it is the network alone, and the width and height that it is fixed
  /// to.
  bool is_raw = false;
  std::vector<std::int64_t> size;
  /// For `predict` and `export`: a file of thresholds, or "best".
  std::string thresholds;

  /// What `predict` is given, or the runs that `report` compares.
  std::vector<std::string> inputs;
  StreamOptions prediction;
  bool draws = true;
  /// The format of labels to write, and the annotations that COCO's results take their ids from.
  std::string labels;
  std::string coco_results;

  /// For `init`.
  std::string layout;
  bool wants_boxes_only = false;
  bool starts_from_scratch = false;
  double test_share = 0;

  std::vector<std::string> plugins;
  bool allows_code = false;

  bool runs_on_ranks() const {
    return command == Command::train || command == Command::test || command == Command::doctor;
  }
};

/// Returns nothing once it has printed the help or the version. Throws InputError for bad usage.
std::optional<Arguments> parse_arguments(const std::vector<std::string>& command_line);

}  // namespace keel
