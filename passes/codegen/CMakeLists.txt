target_sources(abele_passes PRIVATE elementary.cpp elementwise.cpp)
