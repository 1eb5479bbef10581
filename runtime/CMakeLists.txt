# The runtime knows no task and no image library.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
keel_library(keel_runtime ${sources} LINK yaml-cpp::yaml-cpp xxHash::library Iconv::Iconv)
target_include_directories(keel_runtime SYSTEM PRIVATE ${GLOO_INCLUDE_DIR})
