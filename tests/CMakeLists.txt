find_package(GTest REQUIRED)
include(GoogleTest)

# Tests run side by side, so an idle OpenMP thread that spins takes the core of one that has work.
set(shared_cores OMP_WAIT_POLICY=passive)

add_library(test_plugin MODULE)
set_target_properties(test_plugin PROPERTIES DEFINE_SYMBOL "")
keel_configure(test_plugin support/test_plugin.cpp LINK keel_runtime)

# trainer, with more components: those that make faults happen, those that watch a run, and a
# simulated accelerator.
keel_executable(test_trainer support/test_trainer.cpp support/saboteur.cpp support/witnesses.cpp
  support/simulator.cpp support/simulator_kernels.cpp support/simulator_link.cpp
  LINK keel_launch keel_deploy)

# For the parity tests.
keel_executable(print_configs support/print_configs.cpp LINK keel_runtime)
keel_executable(golden_inputs support/golden_inputs.cpp support/golden_case.cpp LINK keel_models)
keel_executable(survey_configs support/survey_configs.cpp LINK keel_models)
set_target_properties(print_configs golden_inputs survey_configs PROPERTIES EXCLUDE_FROM_ALL ON)

if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_subdirectory(fuzz)
endif()

# The tests themselves spend their time in the libraries, and compile far faster unoptimised.
add_compile_options(-O0)
keel_precompile(keel_precompiled_tests <gmock/gmock.h>)
target_link_libraries(keel_precompiled_tests PRIVATE GTest::gmock)

keel_library(keel_test_support support/scratch.cpp support/child.cpp support/trainer_test.cpp
  support/mask_png.cpp support/labelled_folder.cpp LINK keel_runtime GTest::gmock_main PNG::PNG)
set_source_files_properties(support/trainer_test.cpp PROPERTIES COMPILE_DEFINITIONS
  "KEEL_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";KEEL_BINARY_DIR=\"${PROJECT_BINARY_DIR}\"")

file(GLOB_RECURSE units CONFIGURE_DEPENDS keel/*.cpp runtime/*.cpp models/*.cpp deploy/*.cpp launch/*.cpp)
if(NOT TARGET FFmpeg::libraries)
  list(FILTER units EXCLUDE REGEX "/video_test\\.cpp$")
endif()
if(NOT TARGET ONNX::libraries)
  list(FILTER units EXCLUDE REGEX "/tests/deploy/")
endif()
keel_executable(unit_tests ${units} support/golden_case.cpp LINK keel_test_support keel_launch keel_deploy)
target_include_directories(unit_tests SYSTEM PRIVATE ${GLOO_INCLUDE_DIR})
target_link_libraries(unit_tests PRIVATE JPEG::JPEG hwy::hwy libzip::library simdjson::simdjson
  $<TARGET_NAME_IF_EXISTS:LMDB::library> $<TARGET_NAME_IF_EXISTS:FFmpeg::libraries>)
add_test(NAME unit_tests COMMAND unit_tests --gtest_brief=1)
set_tests_properties(unit_tests PROPERTIES ENVIRONMENT ${shared_cores} LABELS whole)

# The kernels again, as on a processor without AVX-512 or AMX. Highway's go through their
# instruction sets in the tests themselves.
add_test(NAME kernels_on_avx2 COMMAND unit_tests --gtest_brief=1
  --gtest_filter=*Convolution*:*Winograd*:*BatchNorm*:*Attention*)
set_tests_properties(kernels_on_avx2 PROPERTIES LABELS whole ENVIRONMENT
  "${shared_cores};ONEDNN_MAX_CPU_ISA=AVX2;ATEN_CPU_CAPABILITY=avx2;MKL_ENABLE_INSTRUCTIONS=AVX2")

# Those of them in which Keel's own threads meet, for ./dev sanitize thread.
keel_executable(thread_tests keel/embedding_test.cpp runtime/data_test.cpp
  LINK keel_test_support keel_runtime)
target_include_directories(thread_tests SYSTEM PRIVATE ${GLOO_INCLUDE_DIR})
set_target_properties(thread_tests PROPERTIES EXCLUDE_FROM_ALL ON UNITY_BUILD OFF)

file(GLOB end_to_end CONFIGURE_DEPENDS end_to_end/*.cpp)
keel_executable(end_to_end_tests ${end_to_end} LINK keel_test_support)
add_dependencies(end_to_end_tests trainer test_trainer test_plugin)
gtest_discover_tests(end_to_end_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
  PROPERTIES TIMEOUT 600 ENVIRONMENT ${shared_cores})

# The same tests in a few processes, for `./dev test`: each start of one costs most of a second.
foreach(shard RANGE 15)
  add_test(NAME shard_${shard} COMMAND end_to_end_tests --gtest_brief=1 CONFIGURATIONS whole)
  set_tests_properties(shard_${shard} PROPERTIES LABELS whole TIMEOUT 1200
    ENVIRONMENT "${shared_cores};GTEST_TOTAL_SHARDS=16;GTEST_SHARD_INDEX=${shard}")
endforeach()
