npuc_folder(backend-cpu USES base runtime ir partition LINKS m)
target_compile_definitions(npuc_backend-cpu PUBLIC NPUC_CODEGEN_RELEASE="${PROJECT_VERSION}")

# The library starts the code generator at run time, so whatever links the one needs the other built.
add_subdirectory(codegen)
add_dependencies(npuc_backend-cpu npuc-codegen)
