target_sources(abele_passes PRIVATE
  elementary.cpp
  elementwise.cpp
  evaluator.cpp
  index.cpp
  kernel.cpp
  loops.cpp
  pointer.cpp
  reducer.cpp
  row_passes.cpp)
