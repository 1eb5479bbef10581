add_subdirectory(ops/kernels)

# What the tasks share.
file(GLOB shared CONFIGURE_DEPENDS ops/*.cpp layers/*.cpp backbones/*.cpp necks/*.cpp
  heads/*.cpp vision/*.cpp)
list(FILTER shared EXCLUDE REGEX "(onednn|opencv)\\.cpp$")
keel_library(keel_vision ${shared} LINK keel_runtime hwy::hwy JPEG::JPEG PNG::PNG
  libexif::library simdjson::simdjson ZLIB::ZLIB)
set_source_files_properties(ops/batch_norm_kernels.cpp ops/depthwise_kernels.cpp
  ops/winograd_kernels.cpp vision/resize_kernels.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
if(dnnl_FOUND)
  target_sources(keel_vision PRIVATE ops/onednn.cpp ops/convolution_onednn.cpp
    ops/direct_onednn.cpp ops/winograd_onednn.cpp)
  target_link_libraries(keel_vision PRIVATE DNNL::dnnl)
else()
  target_sources(keel_vision PRIVATE ops/convolution_no_onednn.cpp)
endif()
keel_optional(keel_vision vision/opencv.cpp opencv_core opencv_imgcodecs opencv_imgproc)

# What the two tasks of text share.
file(GLOB text CONFIGURE_DEPENDS text/*.cpp)
list(FILTER text EXCLUDE REGEX "(geos|lmdb)\\.cpp$")
keel_library(keel_text ${text} LINK keel_vision)
keel_optional(keel_text text/geos.cpp GEOS::geos_c)
keel_optional(keel_text text/lmdb.cpp LMDB::library)

# What video and sign recognition share.
file(GLOB clips CONFIGURE_DEPENDS clips/*.cpp)
list(FILTER clips EXCLUDE REGEX "ffmpeg\\.cpp$")
keel_library(keel_clips ${clips} LINK keel_vision libzip::library)
keel_optional(keel_clips clips/ffmpeg.cpp FFmpeg::libraries)

# One library for each task. None links another.
file(GLOB classification CONFIGURE_DEPENDS classification/*.cpp)
keel_library(keel_classification ${classification} LINK keel_vision)

file(GLOB_RECURSE detection CONFIGURE_DEPENDS detection/*.cpp)
keel_library(keel_detection ${detection} LINK keel_vision pugixml::pugixml)

file(GLOB_RECURSE segmentation CONFIGURE_DEPENDS segmentation/*.cpp)
keel_library(keel_segmentation ${segmentation} LINK keel_vision)
set_source_files_properties(segmentation/transforms/distortion_kernels.cpp
  PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

file(GLOB text_detection CONFIGURE_DEPENDS text_detection/*.cpp)
list(FILTER text_detection EXCLUDE REGEX "contours\\.cpp$")
keel_library(keel_text_detection ${text_detection} LINK keel_text)
keel_optional(keel_text_detection text_detection/contours.cpp opencv_imgproc
  $<TARGET_NAME_IF_EXISTS:opencv_geometry>)

file(GLOB text_recognition CONFIGURE_DEPENDS text_recognition/*.cpp)
keel_library(keel_text_recognition ${text_recognition} LINK keel_text ICU::i18n ICU::uc)

foreach(task video sign)
  file(GLOB sources CONFIGURE_DEPENDS ${task}/*.cpp)
  keel_library(keel_${task} ${sources} LINK keel_clips)
endforeach()

file(GLOB_RECURSE detection3d CONFIGURE_DEPENDS detection3d/*.cpp)
keel_library(keel_detection3d ${detection3d} LINK keel_vision)

keel_shared(models models.cpp LINK keel_kernels keel_vision keel_text keel_clips keel_classification
  keel_detection keel_segmentation keel_text_detection keel_text_recognition keel_video keel_sign
  keel_detection3d)
target_link_libraries(keel_models PUBLIC keel_runtime)
