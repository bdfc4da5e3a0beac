# The plugin needs ONNX Runtime's headers, but not its library: the host program hands over the API.
set(caches $ENV{XDG_CACHE_HOME})
if(NOT caches)
  set(caches $ENV{HOME}/.cache)
endif()
function(find_onnxruntime)
  file(GLOB fetched ${caches}/npuc/onnxruntime-*)
  find_path(NPUC_ONNXRUNTIME_INCLUDE_DIR onnxruntime_ep_c_api.h
            HINTS ${fetched}
            PATH_SUFFIXES include/onnxruntime/core/session include/onnxruntime onnxruntime/core/session onnxruntime
            NO_CMAKE_FIND_ROOT_PATH
            DOC "The folder that holds onnxruntime_c_api.h, of ONNX Runtime 1.24 or newer")
endfunction()

find_onnxruntime()
if(NOT NPUC_ONNXRUNTIME_INCLUDE_DIR AND NPUC_FETCH_ONNXRUNTIME)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  execute_process(COMMAND ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/scripts/fetch-onnxruntime OUTPUT_QUIET)
  find_onnxruntime()
  if(NOT NPUC_ONNXRUNTIME_INCLUDE_DIR)
    message(FATAL_ERROR "ONNX Runtime's headers could not be fetched. Set NPUC_ONNXRUNTIME_INCLUDE_DIR to a copy, "
                        "or NPUC_FETCH_ONNXRUNTIME to OFF to build without the provider; see docs/building.md.")
  endif()
endif()
if(NOT NPUC_ONNXRUNTIME_INCLUDE_DIR)
  message(STATUS "Skipping the ONNX Runtime provider, for want of its headers: run scripts/fetch-onnxruntime, "
                 "or set NPUC_ONNXRUNTIME_INCLUDE_DIR")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(onnxruntime_ep_npuc MODULE ${sources})
target_include_directories(onnxruntime_ep_npuc SYSTEM PRIVATE ${NPUC_ONNXRUNTIME_INCLUDE_DIR})
target_link_libraries(onnxruntime_ep_npuc PRIVATE npuc_pipeline Threads::Threads m)
# It is never unloaded, because libxml2 leaves destructors behind in the threads that used it.
target_link_options(onnxruntime_ep_npuc PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
install(TARGETS onnxruntime_ep_npuc LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
