npuc_folder(pipeline SUBFOLDERS bundle
            USES base ethos-u runtime formats ir frontend targets partition backend-npu backend-cpu cache
            LINKS m)
target_compile_definitions(npuc_pipeline PRIVATE NPUC_VERSION="${PROJECT_VERSION}")

# libnpuc.so: the compiler and the runtime, for applications. Only what include/npuc/ declares is visible.
add_library(npuc_shared SHARED $<TARGET_OBJECTS:npuc_pipeline> $<TARGET_OBJECTS:npuc_runtime>)
set_target_properties(npuc_shared PROPERTIES OUTPUT_NAME npuc VERSION ${PROJECT_VERSION} SOVERSION 0 LINKER_LANGUAGE C)
target_link_libraries(npuc_shared PRIVATE npuc_pipeline)
target_link_options(npuc_shared PRIVATE LINKER:--exclude-libs,ALL)
