# What find_package(abele) reads. The component `runtime` gives abele::runtime and abele::headers,
# and `compiler`, if it is installed, abele::abele.

include("${CMAKE_CURRENT_LIST_DIR}/abele-runtime.cmake")
set(abele_runtime_FOUND TRUE)

set(abele_compiler_FOUND FALSE)
if(EXISTS "${CMAKE_CURRENT_LIST_DIR}/abele-compiler.cmake")
  include("${CMAKE_CURRENT_LIST_DIR}/abele-compiler.cmake")
  set(abele_compiler_FOUND TRUE)
endif()

foreach(component IN LISTS abele_FIND_COMPONENTS)
  if(abele_FIND_REQUIRED_${component} AND NOT abele_${component}_FOUND)
    set(abele_FOUND FALSE)
    set(abele_NOT_FOUND_MESSAGE "Abele's component '${component}' is not installed.")
  endif()
endforeach()
