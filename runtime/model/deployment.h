// What a model computes in an exported file. It is not public API.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "runtime/core/json.h"
#include "runtime/model/layer.h"

namespace keel {

struct DeploymentOptions {
  /// The network alone, without normalisation and post-processing.
  bool is_raw = false;
  /// The least score that a prediction of each class needs. It may be empty.
  std::vector<double> thresholds{};
};

struct Deployment {
  /// The input that every file has. It is [N, H, W, C] bytes in the pipeline's order of channels,
  /// or for a raw file, what the network takes: [N, C, H, W] float32.
  static constexpr const char* kImages = "images";
  /// The output whose negative values mark the rows that hold no object.
  static constexpr const char* kLabels = "labels";

  /// Such as "detection".
  std::string task;
  /// From the file's inputs to its outputs, with ATen's operators alone.
  std::function<Fields(const Fields& inputs, const ForwardContext&)> run;
  /// From the file's inputs to those of a raw file.
  std::function<at::Tensor(const at::Tensor& images)> normalize;
  /// What a user of the file must know, for its metadata.
  Json notes = Json::object();
  /// The sides of a raw file's images are multiples of this.
  std::int64_t size_divisor = 1;
  /// Fields of one number that become inputs of [N] float32, if the pipeline gives them.
  std::vector<std::string> further_inputs{};
  /// Whether every output is [N, K, ...], where rows that score alike may change places.
  bool rows_are_a_set = false;
  /// The height and width of the largest image that the model sees at once, if there is a limit.
  std::vector<std::int64_t> window{};
};

}  // namespace keel
