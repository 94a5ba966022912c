target_sources(abele_passes PRIVATE
  fuse.cpp
  in_place.cpp
  kernel_plan.cpp
  partition.cpp
  policy.cpp
  prepare.cpp
  source.cpp)
