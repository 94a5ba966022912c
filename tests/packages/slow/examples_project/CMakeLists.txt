# Builds copies of examples/mnist and examples/guide, which lie beside it, as a user's project.

cmake_minimum_required(VERSION 3.25)
project(examples LANGUAGES CXX)

find_package(abele REQUIRED)
find_package(CLI11 REQUIRED)
find_package(ZLIB REQUIRED)

file(GLOB sources ../mnist/*.cpp)
list(FILTER sources EXCLUDE REGEX "/mnist_[^/]*$")
add_executable(mnist ${sources})
target_link_libraries(mnist PRIVATE abele::abele CLI11::CLI11 ZLIB::ZLIB)

add_executable(job ../guide/distributed_simple_example.cpp ../guide/check.cpp)
target_link_libraries(job PRIVATE abele::abele)
