# Settings that every target shares.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
# An edit to a pass relinks libabele.so, but not the programs that use it.
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)

# Debian builds MLIR without assertions, and its headers must be read the same way.
add_compile_definitions(NDEBUG)
# Contraction would let the reference interpreter round differently from one compiler to the next.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)

if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_link_options(-fuse-ld=lld)
  # Without this, ccache never recognises a precompiled header.
  add_compile_options("SHELL:-Xclang -fno-pch-timestamp")
endif()

if(ABELE_SANITIZE)
  # MLIR's libraries hide their type information, which the vptr and function checks would need.
  set(sanitizers -fsanitize=address,undefined -fno-sanitize=vptr,function -fno-sanitize-recover=all)
  set(CMAKE_CXX_FLAGS_RELEASE "-O0 -gline-tables-only")
  add_compile_options(${sanitizers})
  add_link_options(${sanitizers})
  add_compile_definitions(ABELE_SANITIZE)
endif()

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE_PROGRAM})
endif()
