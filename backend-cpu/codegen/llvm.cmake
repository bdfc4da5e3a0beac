# Finds the clang and opt that belong to NPUC_LLVM_CONFIG, and describes its LLVM as the target npuc_llvm.
option(NPUC_STATIC_LLVM "Link LLVM statically if possible, so that the code generator starts sooner" ON)

# Sets `result` to llvm-config's answer as a list, which is empty if it fails.
function(ask_llvm_config result)
  execute_process(COMMAND ${NPUC_LLVM_CONFIG} ${ARGN} OUTPUT_VARIABLE answer RESULT_VARIABLE failed ERROR_QUIET)
  if(failed)
    set(answer "")
  endif()
  separate_arguments(answer UNIX_COMMAND "${answer}")
  set(${result} "${answer}" PARENT_SCOPE)
endfunction()

ask_llvm_config(llvm_version --version)
if(NOT llvm_version VERSION_GREATER_EQUAL 19)
  message(FATAL_ERROR "npuc needs LLVM 19 or newer, but ${NPUC_LLVM_CONFIG} has '${llvm_version}'. "
                      "Install llvm-19-dev and clang-19, or set NPUC_LLVM_CONFIG.")
endif()
ask_llvm_config(llvm_programs --bindir)
ask_llvm_config(llvm_headers --includedir)
set(llvm_clang ${llvm_programs}/clang)
set(llvm_opt ${llvm_programs}/opt)
if(NOT EXISTS ${llvm_clang} OR NOT EXISTS ${llvm_opt})
  message(FATAL_ERROR "The kernels need the clang and opt of LLVM ${llvm_version}, in ${llvm_programs}. "
                      "Install clang-19 and llvm-19-dev, or the same packages of that version.")
endif()

add_library(npuc_llvm INTERFACE)
target_include_directories(npuc_llvm SYSTEM INTERFACE ${llvm_headers})

set(components core bitreader passes x86codegen aarch64codegen armcodegen x86asmparser aarch64asmparser armasmparser)
ask_llvm_config(llvm_archives --link-static --libfiles ${components})
find_library(NPUC_STATIC_LIBSTDCXX libstdc++.a HINTS ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES})
find_library(NPUC_ZLIB NAMES libz.a z libz.so.1)
find_library(NPUC_ZSTD NAMES libzstd.a zstd libzstd.so.1)

if(NPUC_STATIC_LLVM AND llvm_archives AND NPUC_STATIC_LIBSTDCXX AND NPUC_ZLIB AND NPUC_ZSTD)
  # Relocating LLVM's tables would take as long as the rest of the start.
  target_link_libraries(npuc_llvm INTERFACE ${llvm_archives} ${NPUC_STATIC_LIBSTDCXX} ${NPUC_ZLIB} ${NPUC_ZSTD}
                                            ${CMAKE_DL_LIBS} m)
  target_link_options(npuc_llvm INTERFACE -no-pie LINKER:--gc-sections)
  if(EXISTS ${llvm_programs}/ld.lld AND CMAKE_C_COMPILER_ID STREQUAL "Clang")
    target_link_options(npuc_llvm INTERFACE --ld-path=${llvm_programs}/ld.lld)
  endif()
else()
  ask_llvm_config(llvm_library --link-shared --libfiles ${components})
  if(NOT llvm_library)
    message(FATAL_ERROR "LLVM ${llvm_version} has no library with the x86, AArch64 and Arm back ends.")
  endif()
  target_link_libraries(npuc_llvm INTERFACE ${llvm_library})
  set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
endif()
