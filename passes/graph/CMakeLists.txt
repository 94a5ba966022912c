target_sources(abele_passes PRIVATE
  dataflow.cpp
  dialect_passes.cpp
  fold_constants.cpp
  inline.cpp
  legalise_convolutions.cpp
  prune_calls.cpp
  simplify.cpp
  simplify_branches.cpp
  simplify_indexed.cpp
  simplify_loops.cpp
  simplify_values.cpp
  widen.cpp)
