# Targets share one set of flags, so that they can reuse a precompiled header.

# What a program needs that includes Keel's headers.
add_library(keel_common INTERFACE)
target_include_directories(keel_common INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>
  $<INSTALL_INTERFACE:include> $<INSTALL_INTERFACE:include/keel/internal>)
target_compile_features(keel_common INTERFACE cxx_std_20)
target_link_libraries(keel_common INTERFACE
  torch spdlog::spdlog nlohmann_json::nlohmann_json Threads::Threads)
# PyTorch's wheels export a partial copy of std::filesystem that crashes, so the real one goes first.
target_link_options(keel_common INTERFACE LINKER:--push-state,--no-as-needed,-lstdc++,--pop-state)
# Later Clangs mangle some of LibTorch's templates differently than the GCC that built it.
set(late_clang "$<AND:$<COMPILE_LANG_AND_ID:CXX,Clang>,$<VERSION_GREATER_EQUAL:$<CXX_COMPILER_VERSION>,18>>")
target_compile_options(keel_common INTERFACE "$<${late_clang}:-fclang-abi-compat=17>")

function(keel_set_flags target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow -fPIC
    -fno-semantic-interposition
    "$<$<CXX_COMPILER_ID:Clang>:SHELL:-fpch-instantiate-templates -Xclang -fno-pch-timestamp>")
  target_link_libraries(${target} PUBLIC keel_common PRIVATE OpenMP::OpenMP_CXX)
endfunction()

# keel_precompile(target HEADERS...) precompiles the usual headers and any further ones. The targets
# that are defined after it, in the same folder and below, reuse them.
macro(keel_precompile target)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/precompiled.cpp CONTENT "")
  add_library(${target} OBJECT ${PROJECT_BINARY_DIR}/precompiled.cpp)
  keel_set_flags(${target})
  target_precompile_headers(${target} PRIVATE
    <ATen/ATen.h> <ATen/Parallel.h> <torch/csrc/autograd/custom_function.h> <torch/nn/module.h>
    <nlohmann/json.hpp> <spdlog/spdlog.h> <spdlog/fmt/ranges.h> <filesystem> <future> <ranges>
    ${PROJECT_SOURCE_DIR}/cmake/precompiled.h ${ARGN})
  set(precompiled_target ${target})
endmacro()
keel_precompile(keel_precompiled)

# Sets `result` to the .cpp files in and below the folders that follow it.
function(keel_sources result)
  list(TRANSFORM ARGN APPEND /*.cpp)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# Every file instantiates much the same templates, so a target's files are compiled 24 at a time.
# Their private names must therefore differ. Highway's kernels, which include themselves, and files
# with heavy headers of their own go alone.
function(keel_add_sources target)
  target_sources(${target} PRIVATE ${ARGN})
  foreach(source IN LISTS ARGN)
    if(source MATCHES "_simd\\.cpp$")
      # A processor with one of these instruction sets takes the code for the one below it. SVE and
      # RVV are among them, since vectors whose size the compiler does not know cannot be kept in arrays.
      set_source_files_properties(${source} PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_DEFINITIONS
        "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_ALL_SVE|HWY_RVV)")
    elseif(NOT source MATCHES "(cuda|nccl|download|request|torchscript|onnx)\\.cpp$")
      get_property(grouped TARGET ${target} PROPERTY KEEL_GROUPED)
      list(LENGTH grouped count)
      math(EXPR group "${count} / 24")
      set_property(TARGET ${target} APPEND PROPERTY KEEL_GROUPED ${source})
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
endfunction()

# keel_library(name SOURCES... LINK libraries...), and likewise keel_shared and keel_executable.
function(keel_configure target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" LINK)
  keel_add_sources(${target} ${arg_UNPARSED_ARGUMENTS})
  get_target_property(type ${target} TYPE)
  if(type STREQUAL SHARED_LIBRARY)
    target_link_libraries(${target} PRIVATE ${arg_LINK})
  else()
    target_link_libraries(${target} PUBLIC ${arg_LINK})
  endif()
  keel_set_flags(${target})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${KEEL_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  target_precompile_headers(${target} REUSE_FROM ${precompiled_target})
endfunction()

function(keel_library target)
  add_library(${target} OBJECT)
  keel_configure(${target} ${ARGN})
endfunction()

# keel_NAME, which users know as Keel::NAME. It is shared, so that a plugin and its host have one
# copy, and users need none of its private libraries' headers.
function(keel_shared name)
  add_library(keel_${name} SHARED)
  add_library(Keel::${name} ALIAS keel_${name})
  # An empty DEFINE_SYMBOL keeps the flags those of the precompiled header.
  set_target_properties(keel_${name} PROPERTIES EXPORT_NAME ${name} DEFINE_SYMBOL ""
    INSTALL_RPATH "$ORIGIN")
  keel_configure(keel_${name} ${ARGN})
endfunction()

# Gives `target` a source file that needs `library` and any further ones, or if that was not found,
# its twin no_NAME.cpp.
function(keel_optional target source library)
  if(TARGET ${library})
    target_link_libraries(${target} PRIVATE ${library} ${ARGN})
  else()
    string(REGEX REPLACE "[^/]+$" "no_\\0" source ${source})
  endif()
  keel_add_sources(${target} ${source})
endfunction()

function(keel_executable target)
  add_executable(${target})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)  # -fPIC, not -fPIE.
  keel_configure(${target} ${ARGN})
endfunction()
