abele_add_gtest(session_test
  SOURCES allocations.cpp custom_call_test.cpp export_test.cpp host_rules_test.cpp process_test.cpp
          profile_test.cpp session_test.cpp
  LIBRARIES abele ${CMAKE_DL_LIBS})
target_compile_definitions(session_test PRIVATE
  ABELE_ONEDNN_PLUGIN="$<TARGET_FILE:abele_onednn>")
