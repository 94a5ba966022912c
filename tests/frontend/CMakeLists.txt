if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/session/CMakeLists.txt)
  add_subdirectory(session)
endif()
