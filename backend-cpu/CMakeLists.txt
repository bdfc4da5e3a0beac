npuc_folder(backend-cpu SUBFOLDERS wide USES base runtime ir partition LINKS m)

# The library starts the code generator at run time, so whatever links the one needs the other built.
# A board gets none, and runs what was compiled elsewhere.
if(NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(codegen)
  add_dependencies(npuc_backend-cpu npuc-codegen)
endif()
