abele_add_gtest(autodiff_test SOURCES autodiff_test.cpp LIBRARIES abele)
