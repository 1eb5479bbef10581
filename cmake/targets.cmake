# Every target shares one set of flags, so that all can reuse one precompiled header.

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

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/precompiled.cpp CONTENT "")
add_library(keel_precompiled OBJECT ${PROJECT_BINARY_DIR}/precompiled.cpp)
keel_set_flags(keel_precompiled)
target_precompile_headers(keel_precompiled PRIVATE
  <ATen/ATen.h> <ATen/Parallel.h> <torch/csrc/autograd/custom_function.h> <torch/nn/module.h>
  <nlohmann/json.hpp> <spdlog/spdlog.h> <spdlog/fmt/ranges.h> <filesystem> <future> <ranges>)

# Every file instantiates much the same templates, so those of a folder are compiled eight at a time.
# Their private names must therefore differ. Highway's kernels, which include themselves, and files
# with a twin or with heavy headers go alone.
function(keel_group_sources)
  set(sources ${ARGN})
  list(FILTER sources EXCLUDE REGEX "(_kernels|cuda|nccl|download|torchscript)\\.cpp$")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME folder)
    list(LENGTH in_${folder} count)
    list(APPEND in_${folder} ${source})
    math(EXPR batch "${count} / 8")
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}_${batch})
  endforeach()
endfunction()

# keel_library(name SOURCES... LINK libraries...), and likewise keel_shared and keel_executable.
function(keel_configure target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" LINK)
  target_sources(${target} PRIVATE ${arg_UNPARSED_ARGUMENTS})
  get_target_property(type ${target} TYPE)
  if(type STREQUAL SHARED_LIBRARY)
    target_link_libraries(${target} PRIVATE ${arg_LINK})
  else()
    target_link_libraries(${target} PUBLIC ${arg_LINK})
  endif()
  keel_set_flags(${target})
  keel_group_sources(${arg_UNPARSED_ARGUMENTS})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${KEEL_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  target_precompile_headers(${target} REUSE_FROM keel_precompiled)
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
  target_sources(${target} PRIVATE ${source})
endfunction()

function(keel_executable target)
  add_executable(${target})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)  # -fPIC, not -fPIE.
  keel_configure(${target} ${ARGN})
endfunction()
