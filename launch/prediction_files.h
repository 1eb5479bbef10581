// The files that `trainer predict` reads and writes.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "runtime/commands/prediction_stream.h"

namespace keel {

/// The inputs that the paths on a command line stand for. Throws InputError for a path without any.
std::vector<std::string> expand_inputs(const std::vector<std::string>& given, const Task& task,
                                       Log& log);

/// The deepest folder that holds all of the `given` files and folders.
fs::path common_root(const std::vector<std::string>& given);

/// A folder with predictions.jsonl, and each input's pictures.
class PredictionFiles {
 public:
  explicit PredictionFiles(const fs::path& folder);

  /// Writes an input's pictures, and returns its line.
  Json add(const std::string& input, const Predicted& prediction);
  /// Where the video that shows the predictions for `input` goes.
  fs::path video_for(const std::string& input);
  /// Adds a line to predictions.jsonl, and returns its text.
  std::string write_line(const Json& line);

  /// Replaces the predictions.jsonl of an earlier command. If this command failed, the earlier
  /// lines stay for the inputs that have no new line.
  void finish(bool has_failed);

 private:
  std::string unused_stem(const fs::path& input);

  fs::path folder_;
  fs::path partial_;
  OutputFile lines_;
  std::set<Json> inputs_;
  std::set<std::string> stems_;
};

}  // namespace keel
