# Not --cmakedir, which puts quotes around a path with spaces.
execute_process(COMMAND ${Python_EXECUTABLE} -c "import pybind11; print(pybind11.get_cmake_dir())"
  OUTPUT_VARIABLE pybind11_hint OUTPUT_STRIP_TRAILING_WHITESPACE)
# Only the headers are wanted: pybind11's own helpers would add link-time optimisation.
set(PYBIND11_NOPYTHON ON)
find_package(pybind11 3 CONFIG REQUIRED HINTS ${pybind11_hint})

find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)

set(package ${PROJECT_BINARY_DIR}/python/abele)

Python_add_library(abele_python MODULE WITH_SOABI
  argument_errors.cpp
  array_ops.cpp
  autodiff.cpp
  caller.cpp
  calls.cpp
  collectives.cpp
  context.cpp
  control_flow.cpp
  custom_call.cpp
  dlpack.cpp
  dtypes.cpp
  float8.cpp
  function_transforms.cpp
  graph.cpp
  host_data.cpp
  loaded_session.cpp
  memmap.cpp
  module.cpp
  nn_ops.cpp
  ops.cpp
  profile.cpp
  remote_buffer.cpp
  replica_grouping.cpp
  session.cpp
  session_base.cpp
  tensor.cpp
  tensor_file.cpp
  training/callbacks.cpp
  training/data.cpp
  training/layers.cpp
  training/modules.cpp
  training/optimizers.cpp
  training/parameters.cpp
  training/trainer.cpp
  variables.cpp)
target_link_libraries(abele_python PRIVATE abele abele_internal absl::cleanup pybind11::headers)
target_include_directories(abele_python SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
target_precompile_headers(abele_python PRIVATE precompiled.h)
target_compile_definitions(abele_python PRIVATE ABELE_VERSION="${PROJECT_VERSION}")
if(Python_VERSION VERSION_LESS 3.13)
  # Otherwise the collector counts the attributes of a Python subclass's instance twice.
  target_compile_definitions(abele_python PRIVATE PYBIND11_BACKWARD_COMPATIBILITY_TP_DICTOFFSET)
endif()
# The bindings are mostly code that runs once, and higher levels are much slower to compile.
target_compile_options(abele_python PRIVATE -O1)
set_target_properties(abele_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})

# The package's sources are linked beside the extension, so an edit to them needs no build.
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/abele abele/*.py)
foreach(entry ${modules} _core nn ops train py.typed)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/abele/${entry} ${package}/${entry} SYMBOLIC)
endforeach()
# A wheel has the headers there, for `get_include`.
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/../../runtime/include ${package}/include SYMBOLIC)
foreach(name popart popdist popxl)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${name} ${PROJECT_BINARY_DIR}/python/${name} SYMBOLIC)
endforeach()
