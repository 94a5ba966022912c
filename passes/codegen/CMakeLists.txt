target_sources(abele_passes PRIVATE
  conversion.cpp
  elementary.cpp
  elementwise.cpp
  evaluator.cpp
  index.cpp
  kernel.cpp
  lanes.cpp
  loops.cpp
  pointer.cpp
  reducer.cpp
  rounding.cpp
  row_passes.cpp
  trigonometry.cpp)
