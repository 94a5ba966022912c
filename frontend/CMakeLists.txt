add_library(abele SHARED
  snapshot.cpp)
abele_use_mlir(abele)
abele_export_own_symbols(abele)
target_include_directories(abele PUBLIC include)
target_link_libraries(abele PUBLIC abele_runtime PRIVATE abele_ir abele_autodiff abele_passes)

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/session/CMakeLists.txt)
  add_subdirectory(session)
endif()
if(ABELE_BUILD_PYTHON AND EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/python/CMakeLists.txt)
  add_subdirectory(python)
endif()
