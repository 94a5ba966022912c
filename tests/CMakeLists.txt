find_package(GTest CONFIG REQUIRED)

# One GoogleTest program, which CTest runs as a whole.
function(abele_add_gtest name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE abele_internal GTest::gmock_main ${arg_LIBRARIES})
  # Tests spend their time in the libraries, so optimising them would only slow the build.
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT ABELE_CACHE_DIR=off)
endfunction()

add_subdirectory(ir)
add_subdirectory(passes)
add_subdirectory(runtime)
add_subdirectory(frontend)
add_subdirectory(autodiff)
add_subdirectory(python)
add_subdirectory(distributed)
add_subdirectory(cuda)
add_subdirectory(fuzz)
add_subdirectory(packages)
