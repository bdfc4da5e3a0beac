# The toolchain of scripts/cross-build: clang, with Debian's cross C library. NPUC_ARM64_LIBRARIES is a folder of
# unpacked arm64 packages, which only the compiler and the provider need.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER clang-19)
set(CMAKE_C_COMPILER_TARGET aarch64-linux-gnu)
set(CMAKE_LIBRARY_ARCHITECTURE aarch64-linux-gnu)
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT -fuse-ld=lld)
endforeach()
# The build machine's folders mean nothing on a board.
set(CMAKE_SKIP_RPATH ON)

if(NPUC_ARM64_LIBRARIES)
  set(CMAKE_FIND_ROOT_PATH ${NPUC_ARM64_LIBRARIES})
  set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
  set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
  set(ENV{PKG_CONFIG_SYSROOT_DIR} ${NPUC_ARM64_LIBRARIES})
  set(ENV{PKG_CONFIG_LIBDIR} ${NPUC_ARM64_LIBRARIES}/usr/lib/aarch64-linux-gnu/pkgconfig)
  set(ENV{PKG_CONFIG_PATH} "")
  set(CMAKE_C_STANDARD_INCLUDE_DIRECTORIES ${NPUC_ARM64_LIBRARIES}/usr/include
                                           ${NPUC_ARM64_LIBRARIES}/usr/include/aarch64-linux-gnu)
endif()
