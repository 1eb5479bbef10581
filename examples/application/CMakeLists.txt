# cmake -S . -B build -DCMAKE_PREFIX_PATH=KEELS_PREFIX && cmake --build build && build/spirals
cmake_minimum_required(VERSION 3.25)
project(Spirals LANGUAGES C CXX)

set(KEEL_GIT_URL "" CACHE STRING "Build Keel from this repository, and not use an installed one")
if(KEEL_GIT_URL)
  include(FetchContent)
  set(KEEL_BUILD_MODELS OFF CACHE BOOL "")
  FetchContent_Declare(Keel GIT_REPOSITORY ${KEEL_GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(Keel)
else()
  find_package(Keel REQUIRED)
endif()

add_executable(spirals main.cpp)
target_link_libraries(spirals PRIVATE Keel::runtime)
