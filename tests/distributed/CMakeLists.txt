if(NOT TARGET abele_mpi OR NOT ABELE_BUILD_PYTHON)
  return()
endif()

# test_network.py starts it under mpirun.
add_executable(network_scenarios network_scenarios.cpp)
target_link_libraries(network_scenarios PRIVATE
  abele_internal abele_runtime GTest::gmock MPI::MPI_CXX)
target_compile_options(network_scenarios PRIVATE -O0)
set_target_properties(network_scenarios PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
