add_library(abele_autodiff STATIC
  activity.cpp
  differentiate.cpp
  extract.cpp
  reverse_sweep.cpp
  rules.cpp)
abele_use_mlir(abele_autodiff)
target_link_libraries(abele_autodiff PRIVATE abele_ir)
