find_package(CLI11 CONFIG REQUIRED)

add_executable(mnist dataset.cpp flags.cpp idx.cpp mnist.cpp)
target_link_libraries(mnist PRIVATE abele CLI11::CLI11 ZLIB::ZLIB)
# CLI11 is all templates. Optimising it would take far longer than it ever runs.
set_source_files_properties(flags.cpp PROPERTIES COMPILE_OPTIONS -O0)
