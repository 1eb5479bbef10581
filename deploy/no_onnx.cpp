#include "deploy/onnx.h"

namespace keel::deploy {
namespace {

[[noreturn]] void refuse_without_onnx() {
  throw InputError(
      "this build of Keel has no ONNX\nBuild it where ONNX and ONNX Runtime are installed.");
}

}  // namespace

std::string onnx_file_of(const Graph& /*graph*/, const Named<std::string>& /*metadata*/) {
  refuse_without_onnx();
}

Function open_onnx_file(const std::string& /*bytes*/) { refuse_without_onnx(); }

}  // namespace keel::deploy
