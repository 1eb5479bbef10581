#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/model/deployment.h"
#include "runtime/model/model.h"

namespace keel::deploy {

struct ExportRequest {
  /// In evaluation mode, on the CPU, in float32 and for the plain path.
  const Model& model;
  DeploymentOptions options{};
  /// At least one sample that has been through the pipeline. The file is checked on these.
  std::vector<Sample> examples;
  /// Whether the pipeline's images are RGB, and not BGR.
  bool is_rgb = false;
  /// The height and width of the only images that the file is to take. It may be empty.
  std::vector<std::int64_t> size{};
  /// For the metadata, besides what the model says of itself.
  Json notes = Json::object();
};

/// The bytes of an ONNX file that ONNX Runtime has shown to compute what the model does. Throws
/// InputError if there can be none.
std::string export_to_onnx(const ExportRequest& request, Log& log);

}  // namespace keel::deploy
