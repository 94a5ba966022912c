add_library(mnist_shared OBJECT dataset.cpp flags.cpp idx.cpp loops.cpp network.cpp)
target_link_libraries(mnist_shared PUBLIC abele PRIVATE CLI11::CLI11 ZLIB::ZLIB)
# CLI11 is all templates. Optimising it would take far longer than it ever runs, and the same goes
# for the files that only describe a graph.
set_source_files_properties(flags.cpp mnist.cpp mnist_rts.cpp mnist_trainer.cpp network.cpp
  PROPERTIES COMPILE_OPTIONS -O0)

foreach(name mnist mnist_rts mnist_trainer)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE mnist_shared)
endforeach()
