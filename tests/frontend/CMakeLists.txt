abele_add_gtest(frontend_test
  SOURCES building_test.cpp language_test.cpp replicas_test.cpp running_test.cpp training_test.cpp
  LIBRARIES abele)

# A user's program, built by GCC with no include path but the public ones, and then run.
# GCC cannot link against Clang's sanitizers.
if(NOT ABELE_SANITIZE)
  find_program(ABELE_GCC NAMES g++-12 g++ REQUIRED)
  add_test(NAME public_headers_compile_with_gcc
    COMMAND ${ABELE_GCC} -std=c++20 -Wall -Wextra -Wno-missing-field-initializers -Werror
            -I${PROJECT_SOURCE_DIR}/frontend/include -I${PROJECT_SOURCE_DIR}/runtime/include
            ${CMAKE_CURRENT_SOURCE_DIR}/public_headers.cpp -o built_by_gcc
            $<TARGET_FILE:abele> $<TARGET_FILE:abele_runtime> -Wl,-rpath,$<TARGET_FILE_DIR:abele>)
  add_test(NAME program_built_by_gcc COMMAND ${CMAKE_CURRENT_BINARY_DIR}/built_by_gcc)
  set_tests_properties(public_headers_compile_with_gcc PROPERTIES FIXTURES_SETUP built_by_gcc)
  set_tests_properties(program_built_by_gcc PROPERTIES
    FIXTURES_REQUIRED built_by_gcc ENVIRONMENT ABELE_CACHE_DIR=off)
endif()

add_subdirectory(session)

# The same program with the project's own compiler.
add_library(public_headers OBJECT public_headers.cpp)
target_link_libraries(public_headers PRIVATE abele)
