cmake_minimum_required(VERSION 3.25)
project(abele VERSION 0.1.0 DESCRIPTION "A graph-compiler SDK" LANGUAGES C CXX)

option(ABELE_BUILD_PYTHON "Build the Python package" ON)
option(ABELE_BUILD_EXAMPLES "Build the examples" ON)
option(ABELE_BUILD_TESTS "Build the tests" ON)
option(ABELE_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

include(cmake/settings.cmake)
include(cmake/targets.cmake)
include(third_party/dependencies.cmake)

add_subdirectory(runtime)
add_subdirectory(ir)
add_subdirectory(autodiff)
add_subdirectory(passes)
add_subdirectory(frontend)

include(cmake/install.cmake)

if(ABELE_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(ABELE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
