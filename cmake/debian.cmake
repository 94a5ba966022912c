# CPack makes a .deb of each component, and dpkg-shlibdeps works out what they depend on.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_CONTACT "The Abele project" CACHE STRING "The Maintainer field of the .deb files")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The compiler's package lacks the runtime library. It depends on the other package for that.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})

set(CPACK_DEBIAN_RUNTIME_PACKAGE_NAME abele-runtime)
set(CPACK_DEBIAN_RUNTIME_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_RUNTIME_DESCRIPTION
  "The library, headers and commands that run exported programs. They need no LLVM.")
set(CPACK_DEBIAN_RUNTIME_PACKAGE_SUGGESTS abele-mpi)
set(same_runtime "abele-runtime (= ${PROJECT_VERSION})")

set(CPACK_DEBIAN_COMPILER_PACKAGE_NAME abele)
set(CPACK_DEBIAN_COMPILER_DESCRIPTION
  "The library and headers that build, differentiate and compile programs in C++.")
set(CPACK_DEBIAN_COMPILER_PACKAGE_DEPENDS "${same_runtime}")
set(CPACK_DEBIAN_COMPILER_PACKAGE_RECOMMENDS abele-mpi)

set(CPACK_DEBIAN_MPI_PACKAGE_NAME abele-mpi)
set(CPACK_DEBIAN_MPI_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_MPI_DESCRIPTION "The plug-in that spreads a program over several processes.")
set(CPACK_DEBIAN_MPI_PACKAGE_DEPENDS "${same_runtime}, openmpi-bin")

include(CPack)
