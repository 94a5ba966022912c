if(NOT ABELE_BUILD_PYTHON)
  return()
endif()

# The tests in slow/ are for ./run check-packages.
add_test(NAME install COMMAND ${Python_EXECUTABLE} -m pytest -q tests/packages/test_install.py
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(install PROPERTIES ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
