# Each file has the CPU's form of a kernel and the GPU's, so with CUDA it is nvcc that compiles it.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(keel_kernels OBJECT ${sources})
target_include_directories(keel_kernels PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(keel_kernels PRIVATE torch)
if(KEEL_WITH_CUDA)
  set_source_files_properties(${sources} PROPERTIES LANGUAGE CUDA)
  set_target_properties(keel_kernels PROPERTIES CUDA_STANDARD 20 CUDA_RUNTIME_LIBRARY Shared)
  # Under nvcc, c10::BFloat16 converts by a cast that GCC otherwise optimises into wrong values.
  target_compile_options(keel_kernels PRIVATE --expt-relaxed-constexpr -Xcompiler=-fno-strict-aliasing)
  # A fused multiply-add would round overlaps otherwise than the CPU does, and break ties otherwise.
  set_source_files_properties(matching.cpp suppression.cpp PROPERTIES COMPILE_OPTIONS --fmad=false)
else()
  target_compile_options(keel_kernels PRIVATE -Wall -Wextra -Wpedantic -Wshadow)
endif()
