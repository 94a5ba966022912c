if(NOT TARGET MPI::MPI_CXX)
  message(STATUS "Without MPI, programs will be limited to one process")
  return()
endif()

# The runtime looks for this plug-in in its own folder, when a program has several processes.
add_library(abele_mpi MODULE connection.cpp messages.cpp watchdog.cpp)
target_include_directories(abele_mpi PRIVATE ${PROJECT_SOURCE_DIR}/runtime/include)
target_link_libraries(abele_mpi PRIVATE abele_internal MPI::MPI_CXX Threads::Threads)
# Open MPI names its old C++ library too, which is not used.
target_link_options(abele_mpi PRIVATE LINKER:--as-needed)
abele_export_own_symbols(abele_mpi)
add_dependencies(abele_runtime abele_mpi)
