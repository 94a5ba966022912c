# The runtime looks for this plug-in in its own folder, when an executable first calls it.
add_library(abele_onednn MODULE plugin.cpp)
target_include_directories(abele_onednn PRIVATE ${PROJECT_SOURCE_DIR}/runtime/include)
target_include_directories(abele_onednn SYSTEM PRIVATE ${ONEDNN_INCLUDE_DIR})
target_link_libraries(abele_onednn PRIVATE abele_internal ${ONEDNN_LIBRARY})
abele_export_own_symbols(abele_onednn)
