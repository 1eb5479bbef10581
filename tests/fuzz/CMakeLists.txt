# libFuzzer programs, for ./dev fuzz. Each compiles its subject again, with sanitizers, from the
# patterns that follow its name, and takes the rest as it is.
function(keel_fuzzer name)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  file(GLOB sources CONFIGURE_DEPENDS ${name}_fuzzer.cpp ${ARGN})
  if(NOT sources)
    return()
  endif()
  add_executable(${name}_fuzzer EXCLUDE_FROM_ALL ${sources})
  set(flags -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
  target_compile_options(${name}_fuzzer PRIVATE ${flags} -O1 -gline-tables-only)
  target_link_options(${name}_fuzzer PRIVATE ${flags})
  target_link_libraries(${name}_fuzzer PRIVATE keel_runtime libzip::library LibArchive::LibArchive
    OpenMP::OpenMP_CXX)
endfunction()

keel_fuzzer(python runtime/config/python/*.cpp runtime/config/node.cpp)
keel_fuzzer(pickle runtime/weights/pickle*.cpp runtime/weights/pth*.cpp)
keel_fuzzer(safetensors runtime/checkpoint/safetensors.cpp)

keel_fuzzer(cloud models/tasks/detection3d/space.cpp models/tasks/detection3d/networks/*.cpp
  models/ops/sparse/*.cpp models/ops/boxes/*.cpp models/ops/norm/fused_norm.cpp)
target_link_libraries(cloud_fuzzer PRIVATE keel_models)
target_compile_definitions(cloud_fuzzer PRIVATE KEEL_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
