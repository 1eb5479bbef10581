# Each *_kernel.cpp has the CPU's form of a kernel and the GPU's, so with CUDA it is nvcc that
# compiles it.
file(GLOB_RECURSE kernels CONFIGURE_DEPENDS ops/*_kernel.cpp ops/*.cu)
if(KEEL_WITH_CUDA)
  list(FILTER kernels EXCLUDE REGEX "/no_cuda_kernel\\.cpp$")
else()
  list(FILTER kernels EXCLUDE REGEX "\\.cu$")
endif()
add_library(keel_kernels OBJECT ${kernels})
target_include_directories(keel_kernels PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(keel_kernels PRIVATE torch)
if(KEEL_WITH_CUDA)
  set_source_files_properties(${kernels} PROPERTIES LANGUAGE CUDA)
  set_target_properties(keel_kernels PROPERTIES CUDA_STANDARD 20 CUDA_RUNTIME_LIBRARY Shared)
  # Under nvcc, c10::BFloat16 converts by a cast that GCC otherwise optimises into wrong values.
  target_compile_options(keel_kernels PRIVATE --expt-relaxed-constexpr -Xcompiler=-fno-strict-aliasing)
  # A fused multiply-add would round overlaps otherwise than the CPU does, and break ties otherwise.
  set_source_files_properties(ops/boxes/matching_kernel.cpp ops/boxes/suppression_kernel.cpp
    ops/masks/mask_kernel.cpp
    PROPERTIES COMPILE_OPTIONS --fmad=false)
else()
  target_compile_options(keel_kernels PRIVATE -Wall -Wextra -Wpedantic -Wshadow)
endif()

# What any task may use.
keel_sources(toolkit ops nn backbones necks losses image augment data layouts)
list(FILTER toolkit EXCLUDE REGEX "(_kernel|onednn|opencv)\\.cpp$")
keel_library(keel_toolkit ${toolkit} LINK keel_runtime hwy::hwy JPEG::JPEG PNG::PNG
  libexif::library simdjson::simdjson ZLIB::ZLIB)
if(dnnl_FOUND)
  keel_add_sources(keel_toolkit ops/conv/onednn.cpp ops/conv/convolution_onednn.cpp
    ops/conv/direct_onednn.cpp ops/conv/winograd_onednn.cpp)
  target_link_libraries(keel_toolkit PRIVATE DNNL::dnnl)
else()
  keel_add_sources(keel_toolkit ops/conv/convolution_no_onednn.cpp)
endif()
keel_optional(keel_toolkit image/opencv.cpp opencv_core opencv_imgcodecs opencv_imgproc
  $<TARGET_NAME_IF_EXISTS:opencv_geometry>)

# What the two tasks of text share.
keel_sources(text text)
list(FILTER text EXCLUDE REGEX "(geos|lmdb)\\.cpp$")
keel_library(keel_text ${text} LINK keel_toolkit)
keel_optional(keel_text text/geos.cpp GEOS::geos_c)
keel_optional(keel_text text/lmdb.cpp LMDB::library)

# Videos: what action and sign recognition share, and predicting on their frames.
keel_sources(clips clips)
list(FILTER clips EXCLUDE REGEX "ffmpeg\\.cpp$")
keel_library(keel_clips ${clips} LINK keel_toolkit libzip::library)
keel_optional(keel_clips clips/ffmpeg.cpp FFmpeg::libraries)
if(TARGET FFmpeg::libraries)
  keel_add_sources(keel_clips clips/writing_ffmpeg.cpp)
endif()

# keel_task(name LIBRARIES...) makes a library of tasks/name. No task links another.
set(tasks)
macro(keel_task name)
  keel_sources(sources tasks/${name})
  list(FILTER sources EXCLUDE REGEX "contours\\.cpp$")
  keel_library(keel_${name} ${sources} LINK ${ARGN})
  list(APPEND tasks keel_${name})
endmacro()

keel_task(classification keel_toolkit)
keel_task(detection keel_clips pugixml::pugixml)
keel_task(detection3d keel_toolkit)
keel_task(segmentation keel_clips)
keel_task(sign keel_clips)
keel_task(text_detection keel_text keel_clips)
keel_optional(keel_text_detection tasks/text_detection/networks/contours.cpp opencv_imgproc
  $<TARGET_NAME_IF_EXISTS:opencv_geometry>)
keel_task(text_recognition keel_text ICU::i18n ICU::uc)
keel_task(video keel_clips)

keel_shared(models ../keel/models.cpp LINK keel_kernels keel_toolkit keel_text keel_clips ${tasks})
target_link_libraries(keel_models PUBLIC keel_runtime)
