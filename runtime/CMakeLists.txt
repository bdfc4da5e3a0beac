npuc_folder(runtime SUBFOLDERS core drivers USES base ethos-u LINKS Threads::Threads)

# libnpuc_runtime.so: the same objects, for applications. Only what npuc/runtime.h declares is visible.
add_library(npuc_runtime_shared SHARED $<TARGET_OBJECTS:npuc_runtime>)
set_target_properties(npuc_runtime_shared PROPERTIES
                      OUTPUT_NAME npuc_runtime VERSION ${PROJECT_VERSION} SOVERSION 0 LINKER_LANGUAGE C)
target_link_libraries(npuc_runtime_shared PRIVATE npuc_ethos-u npuc_base Threads::Threads)
