# A project of its own, which needs no compiler of Abele's, no LLVM and no Python.

cmake_minimum_required(VERSION 3.25)
project(deploy LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(abele 0.1 REQUIRED COMPONENTS runtime)
endif()

add_executable(deploy deploy.cpp)
target_link_libraries(deploy PRIVATE abele::runtime)
