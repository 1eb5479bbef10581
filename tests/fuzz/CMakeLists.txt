# libFuzzer programs, for ./dev fuzz. Each compiles its reader again, with sanitizers, from the
# patterns that follow its name, and takes the rest of the runtime as it is.
function(keel_fuzzer name)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/runtime/)
  file(GLOB sources CONFIGURE_DEPENDS ${name}_fuzzer.cpp ${ARGN})
  if(NOT sources)
    return()
  endif()
  add_executable(${name}_fuzzer EXCLUDE_FROM_ALL ${sources})
  set(flags -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
  target_compile_options(${name}_fuzzer PRIVATE ${flags} -O1 -gline-tables-only)
  target_link_options(${name}_fuzzer PRIVATE ${flags})
  target_link_libraries(${name}_fuzzer PRIVATE keel_runtime)
endfunction()

keel_fuzzer(python config/python/*.cpp config/node.cpp)

keel_fuzzer(pickle checkpoint/pickle*.cpp checkpoint/pth*.cpp)
keel_fuzzer(safetensors checkpoint/safetensors.cpp)
