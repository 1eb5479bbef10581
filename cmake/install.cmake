# What `cmake --install` and CPack lay out. The folders are fixed, since the program finds its
# libraries, and they the configs, by relative paths.
include(CMakePackageConfigHelpers)

# Installs those headers of runtime/ and models/ that `header` needs, directly or not.
function(keel_install_includes header)
  set(include "^#include \"((runtime|models)/[^\"]+)\".*")
  file(STRINGS ${PROJECT_SOURCE_DIR}/${header} needed REGEX ${include})
  list(TRANSFORM needed REPLACE ${include} "\\1")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  foreach(path IN LISTS needed)
    get_property(done GLOBAL PROPERTY KEEL_INSTALLED_HEADERS)
    if(NOT path IN_LIST done)
      set_property(GLOBAL APPEND PROPERTY KEEL_INSTALLED_HEADERS ${path})
      cmake_path(GET path PARENT_PATH folder)
      install(FILES ${path} DESTINATION include/keel/internal/${folder})
      keel_install_includes(${path})
    endif()
  endforeach()
endfunction()

set(installed keel_common keel_runtime)
file(GLOB public_headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} keel/*.h)
if(KEEL_BUILD_MODELS)
  list(APPEND installed keel_models trainer)
else()
  list(REMOVE_ITEM public_headers keel/models.h)
endif()
set_target_properties(keel_common PROPERTIES EXPORT_NAME common)
install(TARGETS ${installed} EXPORT KeelTargets RUNTIME_DEPENDENCY_SET needed
  RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
install(FILES ${public_headers} DESTINATION include/keel)
foreach(header IN LISTS public_headers)
  keel_install_includes(${header})
endforeach()
install(DIRECTORY configs docs examples DESTINATION share/keel)
install(FILES CHANGELOG.md LICENSE README.md launch/slurm.sbatch DESTINATION share/keel)

install(EXPORT KeelTargets NAMESPACE Keel:: DESTINATION lib/cmake/Keel)
configure_file(cmake/KeelConfig.cmake.in KeelConfig.cmake @ONLY)
write_basic_package_version_file(KeelConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/KeelConfig.cmake ${PROJECT_BINARY_DIR}/KeelConfigVersion.cmake
  DESTINATION lib/cmake/Keel)

# Only the archive carries the libraries that are not the system's, so that it runs elsewhere.
install(RUNTIME_DEPENDENCY_SET needed DESTINATION lib COMPONENT libraries EXCLUDE_FROM_ALL
  DIRECTORIES ${TORCH_INSTALL_PREFIX}/lib
  PRE_EXCLUDE_REGEXES "^(ld-linux|libcuda\\.|lib(c|m|dl|rt|pthread|resolv|util|mvec)\\.so)"
  POST_EXCLUDE_REGEXES "^(/usr)?/lib")
# MKL opens these by name, once it has seen the processor.
file(GLOB mkl_kernels ${TORCH_INSTALL_PREFIX}/lib/libmkl_*.so.*)
list(FILTER mkl_kernels INCLUDE REGEX "libmkl_(vml_)?(avx|def|mc|cmpt)[^/]*$")
install(FILES ${mkl_kernels} DESTINATION lib COMPONENT libraries EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME keel-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_INSTALL_CMAKE_PROJECTS
  "${PROJECT_BINARY_DIR};Keel;Unspecified;/;${PROJECT_BINARY_DIR};Keel;libraries;/")
set(CPACK_MONOLITHIC_INSTALL ON)
include(CPack)
