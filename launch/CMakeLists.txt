file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
keel_library(keel_launch ${sources} LINK keel_deploy keel_models CLI11::CLI11 ${CMAKE_DL_LIBS})

keel_executable(trainer main.cpp LINK keel_launch keel_deploy)
add_executable(Keel::trainer ALIAS trainer)
set_target_properties(trainer PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
