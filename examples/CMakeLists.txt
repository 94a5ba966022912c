add_subdirectory(guide)
add_subdirectory(mnist)
