add_subdirectory(char_gpt)
add_subdirectory(deploy)
add_subdirectory(guide)
add_subdirectory(mnist)
