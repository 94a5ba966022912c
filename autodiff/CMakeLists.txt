add_library(abele_autodiff STATIC
  activity.cpp
  custom_gradient.cpp
  differentiate.cpp
  extract.cpp
  gradient_sums.cpp
  liveness.cpp
  outline.cpp
  recomputer.cpp
  reverse_sweep.cpp
  rules.cpp
  trip_stacks.cpp)
abele_use_mlir(abele_autodiff)
target_link_libraries(abele_autodiff PRIVATE abele_ir)
