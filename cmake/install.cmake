# What is installed: the component `runtime`, which needs no LLVM, and on top of it `compiler` and
# `mpi`.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/abele)

# abele_install(COMPONENT TARGET [AS NAME]): with a name, find_package offers it as abele::NAME.
function(abele_install component target)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" AS "")
  if(arg_AS)
    add_library(abele::${arg_AS} ALIAS ${target})
    set_target_properties(${target} PROPERTIES EXPORT_NAME ${arg_AS})
    set(export EXPORT ${component})
  endif()
  install(TARGETS ${target} ${export} COMPONENT ${component}
    LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

  # Abele's libraries are found by a relative path, so that the tree may be moved. LLVM's folder is
  # added only for the targets that link it, as it can hold a libgomp.so.1 that is really libomp.
  set(libraries $ORIGIN)
  get_target_property(type ${target} TYPE)
  if(type STREQUAL "EXECUTABLE")
    file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
    set(libraries $ORIGIN/${bin_to_lib})
  endif()
  set_target_properties(${target} PROPERTIES
    INSTALL_RPATH ${libraries} INSTALL_RPATH_USE_LINK_PATH ON)
endfunction()

abele_install(runtime abele_headers AS headers)
abele_install(runtime abele_runtime AS runtime)
target_compile_features(abele_runtime INTERFACE cxx_std_20)
abele_install(runtime abele-job)
abele_install(runtime abele-launch)
abele_install(runtime abele-run)
abele_install(runtime abele_onednn)
if(TARGET abele_cuda)
  abele_install(runtime abele_cuda)
endif()
# Apart, because Open MPI brings some thirty packages that one process has no use for.
if(TARGET abele_mpi)
  abele_install(mpi abele_mpi)
endif()
install(DIRECTORY runtime/include/ TYPE INCLUDE COMPONENT runtime)
install(DIRECTORY frontend/include/ TYPE INCLUDE COMPONENT compiler)

if(SKBUILD)
  # A wheel has LLVM inside. The scripts of pyproject.toml start its programs.
  set_target_properties(abele_standalone abele_standalone_opt PROPERTIES EXCLUDE_FROM_ALL OFF)
  abele_install(compiler abele_standalone AS abele)
  abele_install(compiler abele_standalone_opt)
  set_target_properties(abele_python PROPERTIES INSTALL_RPATH $ORIGIN/${CMAKE_INSTALL_LIBDIR})
  install(TARGETS abele_python DESTINATION . COMPONENT compiler)
else()
  abele_install(compiler abele AS abele)
  abele_install(compiler abele-opt)
  install(FILES ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/poprun TYPE BIN COMPONENT runtime)
endif()

foreach(component runtime compiler)
  install(EXPORT ${component} NAMESPACE abele:: FILE abele-${component}.cmake
    DESTINATION ${config_folder} COMPONENT ${component})
endforeach()
write_basic_package_version_file(abele-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/abele-config.cmake ${PROJECT_BINARY_DIR}/abele-config-version.cmake
  DESTINATION ${config_folder} COMPONENT runtime)

include(third_party/notices.cmake)
if(NOT SKBUILD)
  include(cmake/debian.cmake)
endif()
