# cmake -S . -B build -DCMAKE_PREFIX_PATH=KEELS_PREFIX && cmake --build build
# trainer --plugin build/libsmall_net.so --config small_net.yaml
cmake_minimum_required(VERSION 3.25)
project(SmallNet LANGUAGES C CXX)

find_package(Keel REQUIRED)

add_library(small_net MODULE small_net.cpp)
target_link_libraries(small_net PRIVATE Keel::runtime)
