if(NOT ABELE_BUILD_PYTHON)
  return()
endif()

# pyproject.toml lists the folders that hold Python tests.
add_test(NAME pytest COMMAND ${Python_EXECUTABLE} -m pytest -q
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(pytest PROPERTIES ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
