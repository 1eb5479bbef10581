keel_sources(sources .)
list(FILTER sources EXCLUDE REGEX "onnx\\.cpp$")
keel_library(keel_deploy ${sources} LINK keel_runtime)
keel_optional(keel_deploy onnx.cpp ONNX::libraries)
