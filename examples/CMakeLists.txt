# Built with the tests, so that it keeps compiling against the public headers alone.
add_executable(classify c-api/classify.c)
target_include_directories(classify PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(classify PRIVATE npuc_shared)
set_target_properties(classify PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
