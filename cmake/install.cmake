# What `cmake --install` and CPack lay out. The folders are fixed, since the program finds its
# libraries, and they the configs, by relative paths.
include(CMakePackageConfigHelpers)

set(installed keel_common keel_runtime)
set(header_folders runtime)
if(KEEL_BUILD_MODELS)
  list(APPEND installed keel_models trainer)
  list(APPEND header_folders models)
endif()
set_target_properties(keel_common PROPERTIES EXPORT_NAME common)
install(TARGETS ${installed} EXPORT KeelTargets RUNTIME_DEPENDENCY_SET needed
  RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
install(DIRECTORY keel DESTINATION include FILES_MATCHING PATTERN *.h PATTERN detail EXCLUDE)
install(DIRECTORY ${header_folders} DESTINATION include/keel/internal FILES_MATCHING PATTERN *.h)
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
