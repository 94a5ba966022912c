target_sources(abele_passes PRIVATE
  dataflow.cpp
  dialect_passes.cpp
  fold_constants.cpp
  independent_axes.cpp
  inline.cpp
  keep_loaded_graphs.cpp
  legalise_convolutions.cpp
  merge_all_reduces.cpp
  merge_graphs.cpp
  narrow_original.cpp
  prune_calls.cpp
  simplify.cpp
  simplify_branches.cpp
  simplify_indexed.cpp
  simplify_loops.cpp
  simplify_values.cpp
  widen.cpp)
