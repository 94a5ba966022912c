# It is built for this very CPU, so only ./run bench asks for it.
add_executable(bench-reference EXCLUDE_FROM_ALL reference.cpp)
target_compile_options(bench-reference PRIVATE -march=native -ffp-contract=fast)
target_include_directories(bench-reference SYSTEM PRIVATE ${ONEDNN_INCLUDE_DIR})
target_link_libraries(bench-reference PRIVATE ${ONEDNN_LIBRARY} Threads::Threads)
