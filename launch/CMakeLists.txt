keel_library(keel_launch arguments.cpp commands.cpp doctor.cpp export.cpp inspect.cpp
  launchers.cpp membership.cpp program.cpp supervisor.cpp worker.cpp
  LINK keel_runtime CLI11::CLI11)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/keel_version.h
  CONTENT "#define KEEL_VERSION \"${PROJECT_VERSION}\"\n")
target_include_directories(keel_launch PRIVATE ${PROJECT_BINARY_DIR}/generated)

keel_executable(trainer main.cpp LINK keel_launch keel_models)
