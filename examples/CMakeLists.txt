# Both at once, against an installed Keel, as `./dev examples` builds them. Each stands alone too.
cmake_minimum_required(VERSION 3.25)
project(KeelExamples LANGUAGES C CXX)
add_subdirectory(application)
add_subdirectory(plugin)
