add_subdirectory(ops/kernels)

# What the tasks share.
file(GLOB shared CONFIGURE_DEPENDS ops/*.cpp layers/*.cpp backbones/*.cpp necks/*.cpp vision/*.cpp)
list(FILTER shared EXCLUDE REGEX "(onednn|opencv)\\.cpp$")
keel_library(keel_vision ${shared} LINK keel_runtime keel_kernels hwy::hwy JPEG::JPEG PNG::PNG)
set_source_files_properties(ops/batch_norm_kernels.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
if(dnnl_FOUND)
  target_sources(keel_vision PRIVATE ops/onednn.cpp ops/convolution_onednn.cpp)
  target_link_libraries(keel_vision PRIVATE DNNL::dnnl)
else()
  target_sources(keel_vision PRIVATE ops/convolution_no_onednn.cpp)
endif()
if(OpenCV_FOUND)
  target_sources(keel_vision PRIVATE vision/opencv.cpp)
  target_link_libraries(keel_vision PRIVATE opencv_core opencv_imgcodecs opencv_imgproc)
else()
  target_sources(keel_vision PRIVATE vision/no_opencv.cpp)
endif()

# One library for each task. None links another.
file(GLOB classification CONFIGURE_DEPENDS classification/*.cpp)
keel_library(keel_classification ${classification} LINK keel_vision ZLIB::ZLIB)

file(GLOB_RECURSE detection CONFIGURE_DEPENDS detection/*.cpp)
keel_library(keel_detection ${detection} LINK keel_vision pugixml::pugixml simdjson::simdjson)

file(GLOB_RECURSE segmentation CONFIGURE_DEPENDS segmentation/*.cpp)
keel_library(keel_segmentation ${segmentation} LINK keel_vision)
set_source_files_properties(segmentation/transforms/distortion_kernels.cpp
  PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

keel_library(keel_models models.cpp LINK keel_classification keel_detection keel_segmentation)
