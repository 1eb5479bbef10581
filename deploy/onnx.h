// All that Keel uses ONNX and ONNX Runtime for. A build without them has no_onnx.cpp.
#pragma once

#include <string>

#include "deploy/graph.h"
#include "deploy/trace.h"

namespace keel::deploy {

/// The bytes of a model file that has passed ONNX's checker. Throws InputError.
std::string onnx_file_of(const Graph& graph, const Named<std::string>& metadata);

/// Runs a model file in ONNX Runtime. Throws Untraceable with its reason if that fails, as does the
/// function.
Function open_onnx_file(const std::string& bytes);

}  // namespace keel::deploy
